#include "lib/kube/workqueue.h"

#include <sys/queue.h>

#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/map.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/net/timer.h"

#define BATCH_SIZE 64
#define FIRST_RETRY_MS 20
#define MAX_RETRY_MS 15000

enum work_state {
    WORK_IDLE, /* kept only for its alarm */
    WORK_QUEUED,
    WORK_ACTIVE,
    WORK_ACTIVE_AND_WANTED,
    WORK_BACKING_OFF,
};

/* All that the queue knows of one key. */
struct work {
    struct workqueue *queue;
    char *key;
    enum work_state state;
    int failures;
    struct timer *backoff;
    struct timer *alarm; /* from workqueue_add_after; NULL if none is set */
    int64_t alarm_ms;
    STAILQ_ENTRY(work) link;
};

struct workqueue {
    struct event_base *base;
    work_fn *handle;
    void *data;
    size_t active, max_active;
    struct map works;
    STAILQ_HEAD(, work) waiting;
    struct timer *turn;
    bool turn_is_due;
};

static bool can_start(const struct workqueue *queue)
{
    return queue->active < queue->max_active && !STAILQ_EMPTY(&queue->waiting);
}

static void ask_for_turn(struct workqueue *queue)
{
    if (queue->turn_is_due || !can_start(queue))
        return;
    queue->turn_is_due = true;
    timer_start(queue->turn, 0);
}

static void run_batch(void *data)
{
    struct workqueue *queue = data;

    for (int i = 0; i < BATCH_SIZE && can_start(queue); i++) {
        struct work *work = STAILQ_FIRST(&queue->waiting);
        STAILQ_REMOVE_HEAD(&queue->waiting, link);
        work->state = WORK_ACTIVE;
        queue->active++;
        queue->handle(work, queue->data);
    }
    queue->turn_is_due = false;
    ask_for_turn(queue);
}

struct workqueue *workqueue_new(struct event_base *base, size_t max_active, work_fn *handle,
                                void *data)
{
    struct workqueue *queue = xnew(struct workqueue);

    *queue =
        (struct workqueue){.base = base, .handle = handle, .data = data, .max_active = max_active};
    queue->turn = timer_new(base, run_batch, queue);
    STAILQ_INIT(&queue->waiting);
    return queue;
}

static void free_work(void *data)
{
    struct work *work = data;

    timer_free(work->backoff);
    timer_free(work->alarm);
    free(work->key);
    free(work);
}

void workqueue_free(struct workqueue *queue)
{
    if (!queue)
        return;
    map_done(&queue->works, free_work);
    timer_free(queue->turn);
    free(queue);
}

size_t workqueue_count(const struct workqueue *queue)
{
    return map_count(&queue->works);
}

static struct work *find_or_make(struct workqueue *queue, const char *key)
{
    struct work *work = map_get(&queue->works, key);

    if (!work) {
        work = xnew(struct work);
        *work = (struct work){.queue = queue, .key = xstrdup(key)};
        map_put(&queue->works, key, work);
    }
    return work;
}

static void enqueue(void *data)
{
    struct work *work = data;

    work->state = WORK_QUEUED;
    STAILQ_INSERT_TAIL(&work->queue->waiting, work, link);
    ask_for_turn(work->queue);
}

static void want(struct work *work)
{
    if (work->state == WORK_IDLE)
        enqueue(work);
    else if (work->state == WORK_ACTIVE)
        work->state = WORK_ACTIVE_AND_WANTED;
}

void workqueue_add(struct workqueue *queue, const char *key)
{
    want(find_or_make(queue, key));
}

static void on_alarm(void *data)
{
    struct work *work = data;

    timer_free(take(work->alarm));
    want(work);
}

void workqueue_add_after(struct workqueue *queue, const char *key, int64_t delay_ms)
{
    struct work *work = find_or_make(queue, key);
    int64_t alarm_ms;

    if (__builtin_add_overflow(clock_monotonic_ms(), delay_ms, &alarm_ms))
        alarm_ms = INT64_MAX;
    if (work->alarm && work->alarm_ms <= alarm_ms)
        return;
    if (!work->alarm)
        work->alarm = timer_new(queue->base, on_alarm, work);
    work->alarm_ms = alarm_ms;
    timer_start(work->alarm, delay_ms);
}

const char *work_key(const struct work *work)
{
    return work->key;
}

static void free_slot(struct workqueue *queue)
{
    queue->active--;
    ask_for_turn(queue);
}

void work_done(struct work *work)
{
    free_slot(work->queue);
    work->failures = 0;
    if (work->state == WORK_ACTIVE_AND_WANTED)
        enqueue(work);
    else if (work->alarm)
        work->state = WORK_IDLE;
    else
        free_work(map_remove(&work->queue->works, work->key));
}

void work_retry(struct work *work)
{
    int64_t wait_ms = backoff_ms(FIRST_RETRY_MS, MAX_RETRY_MS, work->failures);

    free_slot(work->queue);
    work->failures += wait_ms < MAX_RETRY_MS;
    work->state = WORK_BACKING_OFF;
    if (!work->backoff)
        work->backoff = timer_new(work->queue->base, enqueue, work);
    timer_start(work->backoff, wait_ms - (int64_t)random_below((uint64_t)wait_ms / 4));
}
