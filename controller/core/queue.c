#include "controller/core/queue.h"

#include "controller/core/restore.h"

/* While others fill the pool, the figures in a message may be this old. */
#define REFRESH_MS 5000

static void waiter_free(void *pointer)
{
    struct waiter *waiter = pointer;

    if (!waiter)
        return;
    free(waiter->key);
    free(waiter->wait.message);
    free(waiter);
}

static struct waiter *set(struct cluster *cluster, struct map *waiters, const char *key,
                          const struct meta *meta)
{
    if (!meta) {
        waiter_free(map_remove(waiters, key));
        return NULL;
    }

    struct waiter *waiter = map_get(waiters, key);
    if (!waiter) {
        waiter = xnew(struct waiter);
        waiter->key = xstrdup(key);
        waiter->arrival = cluster->arrivals++;
        map_put(waiters, key, waiter);
    }
    waiter->created_ms = meta->created_ms;
    waiter->tried = false;
    return waiter;
}

void queue_set_claim(struct cluster *cluster, const char *key, const struct claim *waiting)
{
    set(cluster, &cluster->waiting_claims, key, waiting ? &waiting->meta : NULL);
}

void queue_set_pod(struct cluster *cluster, const char *key, const struct pod *waiting)
{
    struct waiter *waiter =
        set(cluster, &cluster->waiting_pods, key, waiting ? &waiting->meta : NULL);

    if (waiter) {
        waiter->is_pod = true;
        waiter->restoring = restore_is_due(cluster, waiting);
    }
}

void queue_retry_pod(struct cluster *cluster, const struct pod *pod)
{
    struct waiter *waiter = map_get(&cluster->waiting_pods, pod->meta.key);

    if (waiter)
        waiter->tried = false;
}

static int64_t earlier(int64_t a_ms, int64_t b_ms)
{
    return a_ms && (!b_ms || a_ms < b_ms) ? a_ms : b_ms;
}

static int64_t next_ms(const struct cluster *cluster, const struct waiter *waiter)
{
    const struct pod *pod = waiter->is_pod ? map_get(&cluster->pods, waiter->key) : NULL;
    const struct history *history = pod ? map_get(&cluster->histories, pod->meta.uid) : NULL;
    int64_t due_ms = waiter->book_epoch != cluster->book_epoch ? waiter->tried_ms + REFRESH_MS : 0;

    if (history)
        vec_foreach(refusal, &history->refusals)
            if (refusal->until_ms > waiter->tried_ms)
                due_ms = earlier(due_ms, refusal->until_ms);
    return due_ms;
}

static bool is_due(const struct cluster *cluster, const struct waiter *waiter, int64_t now_ms)
{
    if (!waiter->tried || waiter->room_epoch != cluster->room_epoch ||
        (waiter->wait.on_pods && waiter->pods_epoch != cluster->pods_epoch))
        return true;
    int64_t due_ms = next_ms(cluster, waiter);
    return due_ms && due_ms <= now_ms;
}

static int compare_waiters(const void *a, const void *b)
{
    const struct waiter *left = *(const struct waiter *const *)a;
    const struct waiter *right = *(const struct waiter *const *)b;

    if (left->restoring != right->restoring)
        return left->restoring ? -1 : 1;
    if (left->created_ms != right->created_ms)
        return left->created_ms < right->created_ms ? -1 : 1;
    /* Kubernetes counts in seconds. Within one, those that we saw first go first. */
    return (left->arrival > right->arrival) - (left->arrival < right->arrival);
}

struct pointers queue_due(const struct cluster *cluster, int64_t now_ms)
{
    const struct map *queues[] = {&cluster->waiting_claims, &cluster->waiting_pods};
    struct pointers due = {0};
    struct waiter *waiter;

    for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
        map_foreach(waiter, cursor, queues[i])
            if (is_due(cluster, waiter, now_ms))
                *vec_add(&due) = waiter;
    vec_sort(&due, compare_waiters);
    return due;
}

int64_t queue_next_ms(const struct cluster *cluster)
{
    const struct map *queues[] = {&cluster->waiting_claims, &cluster->waiting_pods};
    const struct waiter *waiter;
    int64_t due_ms = 0;

    for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
        map_foreach(waiter, cursor, queues[i])
            due_ms = earlier(due_ms, next_ms(cluster, waiter));
    return due_ms;
}

bool queue_note_wait(const struct cluster *cluster, struct waiter *waiter, struct wait *wait,
                     int64_t now_ms)
{
    bool differs =
        waiter->wait.reason != wait->reason || !text_equal(waiter->wait.message, wait->message);

    free(waiter->wait.message);
    waiter->wait = *wait;
    *wait = (struct wait){0};
    waiter->tried = true;
    waiter->tried_ms = now_ms;
    waiter->room_epoch = cluster->room_epoch;
    waiter->pods_epoch = cluster->pods_epoch;
    waiter->book_epoch = cluster->book_epoch;
    return differs;
}

static const struct wait *wait_of(const struct map *waiters, const char *key)
{
    const struct waiter *waiter = map_get(waiters, key);

    return waiter && waiter->wait.reason != REASON_NONE ? &waiter->wait : NULL;
}

const struct wait *queue_wait_of_pod(const struct cluster *cluster, const struct pod *pod)
{
    return wait_of(&cluster->waiting_pods, pod->meta.key);
}

const struct wait *queue_wait_of_claim(const struct cluster *cluster, const struct claim *claim)
{
    const struct pod *owner = cluster_owner_of(cluster, claim);
    const struct wait *wait = owner ? queue_wait_of_pod(cluster, owner) : NULL;

    return wait ? wait : wait_of(&cluster->waiting_claims, claim->meta.key);
}

void queue_done(struct cluster *cluster)
{
    map_done(&cluster->waiting_claims, waiter_free);
    map_done(&cluster->waiting_pods, waiter_free);
}
