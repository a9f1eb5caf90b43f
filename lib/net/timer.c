#include "lib/net/timer.h"

#include "lib/base/alloc.h"

struct timer {
    struct event *event;
    void (*fire)(void *data);
    void *data;
};

static void on_timeout(evutil_socket_t fd, short events, void *data)
{
    struct timer *timer = data;

    (void)fd;
    (void)events;
    timer->fire(timer->data);
}

struct timer *timer_new(struct event_base *base, void (*fire)(void *data), void *data)
{
    struct timer *timer = xnew(struct timer);

    *timer = (struct timer){xcheck(evtimer_new(base, on_timeout, timer)), fire, data};
    return timer;
}

void timer_free(struct timer *timer)
{
    if (!timer)
        return;
    event_free(timer->event);
    free(timer);
}

void timer_start(struct timer *timer, int64_t delay_ms)
{
    int64_t wait_ms = delay_ms > 0 ? delay_ms : 0;
    struct timeval wait = {.tv_sec = wait_ms / 1000, .tv_usec = wait_ms % 1000 * 1000};

    /* libevent counts from the start of this turn, which may have been long. */
    event_base_update_cache_time(event_get_base(timer->event));
    if (evtimer_add(timer->event, &wait) < 0)
        abort(); /* out of memory */
}

void timer_stop(struct timer *timer)
{
    evtimer_del(timer->event);
}

bool timer_running(const struct timer *timer)
{
    return evtimer_pending(timer->event, NULL) != 0;
}
