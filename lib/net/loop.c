#include "lib/net/loop.h"

#include <signal.h>
#include <sys/resource.h>

#include "lib/base/log.h"

static const int stop_signals[] = {SIGTERM, SIGINT};

struct loop {
    struct event_base *base;
    struct event *signals[ARRAY_SIZE(stop_signals)];
    void (*stop)(void *data);
    void *data;
};

static void on_libevent_message(int severity, const char *message)
{
    log_at(severity >= EVENT_LOG_WARN ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG, "libevent: %s", message);
}

static void on_signal(evutil_socket_t number, short events, void *data)
{
    struct loop *loop = data;
    void (*stop)(void *) = take(loop->stop);

    (void)events;
    log_info("stopping on %s", number == SIGTERM ? "SIGTERM" : "SIGINT");
    if (stop)
        stop(loop->data);
    else
        loop_quit(loop);
}

/* The usual soft limit of 1,024 is there for select(), which nothing here calls. */
static void allow_all_descriptors(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

struct loop *loop_new(void)
{
    struct loop *loop = xnew(struct loop);

    (void)signal(SIGPIPE, SIG_IGN);
    allow_all_descriptors();
    event_set_log_callback(on_libevent_message);
    loop->base = xcheck(event_base_new());
    for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++) {
        loop->signals[i] = xcheck(evsignal_new(loop->base, stop_signals[i], on_signal, loop));
        evsignal_add(loop->signals[i], NULL);
    }
    return loop;
}

void loop_free(struct loop *loop)
{
    if (!loop)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
        event_free(loop->signals[i]);
    event_base_free(loop->base);
    free(loop);
}

struct event_base *loop_base(const struct loop *loop)
{
    return loop->base;
}

void loop_on_stop(struct loop *loop, void (*stop)(void *data), void *data)
{
    loop->stop = stop;
    loop->data = data;
}

void loop_run(struct loop *loop)
{
    if (event_base_dispatch(loop->base) < 0) {
        log_error("the event loop failed");
        abort();
    }
}

void loop_quit(struct loop *loop)
{
    /* Unlike a break, this holds even if the loop has yet to start. */
    event_base_loopexit(loop->base, NULL);
}
