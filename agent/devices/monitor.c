#include "agent/devices/monitor.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "agent/devices/library.h"
#include "lib/base/clock.h"
#include "lib/base/thread.h"

enum {
    SEARCH_INTERVAL_S = 1, /* while there is no driver */
    SURVEY_INTERVAL_S = 5,
    HUNG_AFTER_S = 30,
    LISTEN_INTERVAL_MS = 250, /* for faults, between surveys */
};

struct monitor {
    /* The thread uses these. */
    struct driver_search search;
    sem_t start;
    atomic_bool stopping;
    atomic_size_t expected_cards;
    struct survey *_Atomic result;
    int result_fd; /* rung with no result, it asks for a survey */

    pthread_t thread;
    bool busy;
    struct event *on_result;
    struct event *timer; /* while busy, the deadline; otherwise the next survey */
    struct survey *survey;
    surveyed_fn *surveyed;
    void *data;
};

static bool await_start(struct monitor *monitor)
{
    int64_t end_ms = clock_monotonic_ns() / 1000000 + LISTEN_INTERVAL_MS;
    const struct timespec end = {end_ms / 1000, end_ms % 1000 * 1000000};

    return sem_clockwait(&monitor->start, CLOCK_MONOTONIC, &end) == 0;
}

static void *work(void *data)
{
    struct monitor *monitor = data;
    struct library *library = library_new(&monitor->search);

    for (bool asked = await_start(monitor); !monitor->stopping; asked = await_start(monitor)) {
        library_expect(library, monitor->expected_cards);
        if (asked)
            monitor->result = library_survey(library);
        if (asked || library_has_news(library))
            eventfd_write(monitor->result_fd, 1);
    }
    library_free(library);
    return NULL;
}

static void set_timer(struct monitor *monitor, int seconds)
{
    evtimer_add(monitor->timer, &(struct timeval){.tv_sec = seconds});
}

void monitor_refresh(struct monitor *monitor)
{
    if (monitor->busy)
        return;
    monitor->busy = true;
    set_timer(monitor, HUNG_AFTER_S);
    sem_post(&monitor->start);
}

void monitor_expect(struct monitor *monitor, size_t cards)
{
    monitor->expected_cards = cards;
}

static void publish(struct monitor *monitor, struct survey *survey)
{
    survey_free(monitor->survey);
    monitor->survey = survey;
    monitor->surveyed(survey, monitor->data);
}

static void on_result(int fd, short events __attribute__((unused)), void *data)
{
    struct monitor *monitor = data;
    eventfd_t count;

    if (eventfd_read(fd, &count) < 0)
        return;
    struct survey *survey = atomic_exchange(&monitor->result, NULL);
    if (!survey) {
        monitor_refresh(monitor);
        return;
    }
    monitor->busy = false;
    set_timer(monitor, survey->state == DRIVER_READY ? SURVEY_INTERVAL_S : SEARCH_INTERVAL_S);
    publish(monitor, survey);
}

static void on_timer(int fd __attribute__((unused)), short events __attribute__((unused)),
                     void *data)
{
    struct monitor *monitor = data;

    if (!monitor->busy) {
        monitor_refresh(monitor);
        return;
    }
    struct survey *survey = xnew(struct survey);
    survey->started_ms = clock_monotonic_ms();
    survey->state = DRIVER_HUNG;
    survey->problem = xasprintf("the driver has not answered for %d s", HUNG_AFTER_S);
    publish(monitor, survey);
}

int monitor_new(struct event_base *base, const struct driver_search *search, surveyed_fn *surveyed,
                void *data, struct monitor **ret, struct error *err)
{
    int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (fd < 0)
        return error_set(err, errno, "create an eventfd: %m");

    auto_free struct monitor *monitor = xnew(struct monitor);
    monitor->search = *search;
    monitor->result_fd = fd;
    monitor->surveyed = surveyed;
    monitor->data = data;
    sem_init(&monitor->start, 0, 0);

    if (thread_start(&monitor->thread, work, monitor) < 0) {
        error_set(err, errno, "start the driver's thread: %m");
        close(fd);
        return -err->code;
    }
    monitor->timer = xcheck(evtimer_new(base, on_timer, monitor));
    monitor->on_result = xcheck(event_new(base, fd, EV_READ | EV_PERSIST, on_result, monitor));
    event_add(monitor->on_result, NULL);
    monitor_refresh(monitor);
    *ret = take(monitor);
    return 0;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    event_free(monitor->on_result);
    event_free(monitor->timer);
    survey_free(monitor->survey);

    monitor->stopping = true;
    sem_post(&monitor->start);
    const struct timespec deadline = {.tv_sec = clock_wall_ms() / 1000 + 3};
    if (pthread_timedjoin_np(monitor->thread, NULL, &deadline) != 0)
        return; /* it may yet wake, and use the rest */

    survey_free(monitor->result);
    sem_destroy(&monitor->start);
    close(monitor->result_fd);
    free(monitor);
}

const struct survey *monitor_survey(const struct monitor *monitor)
{
    return monitor->survey;
}
