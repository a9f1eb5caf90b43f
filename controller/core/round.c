#include "controller/core/round.h"

#include "controller/core/books.h"
#include "controller/core/decide.h"
#include "controller/core/queue.h"
#include "controller/core/review.h"
#include "controller/core/step.h"
#include "lib/base/backoff.h"

#define REFUSAL_FIRST_MS 10000
#define REFUSAL_MAX_MS 300000

static void review_host(struct cluster *cluster, const char *name)
{
    struct host *host = map_get(&cluster->hosts, name);

    if (!host)
        return;
    /* Backwards, since a grant that is replaced goes to the end. */
    for (size_t i = host->grants.count; i-- > 0;) {
        struct assignments parts;

        if (review_grant(cluster, host->grants.items[i], &parts))
            books_replace(cluster, host->grants.items[i], host, &parts);
    }
    cluster_prune_host(cluster, host);
}

static void note_refusal(struct history *history, const struct pod *pod, int64_t now_ms)
{
    struct refusal *refusal = NULL;

    vec_foreach(known, &history->refusals)
        if (text_equal(known->node, history->erased_from))
            refusal = known;
    if (!refusal) {
        refusal = vec_add(&history->refusals);
        refusal->node = xstrdup(history->erased_from);
    }
    refusal->until_ms = now_ms + backoff_ms(REFUSAL_FIRST_MS, REFUSAL_MAX_MS, refusal->count++);
    text_replace(&history->scheduler_said, pod->refusal);
}

static void withdraw(struct cluster *cluster, const struct pod *pod, struct grant *grant,
                     int64_t now_ms)
{
    struct assignments parts = {0};

    if (!pod->node)
        note_refusal(cluster_history(cluster, pod), pod, now_ms);
    if (!grant->parts.items->container) {
        parts = grant_copy_parts(grant);
        parts_remove_holder(&parts, pod->meta.uid);
    }
    books_replace(cluster, grant, grant->host, &parts);
}

static void sort_pod(struct cluster *cluster, const char *key, int64_t now_ms)
{
    const struct pod *pod = map_get(&cluster->pods, key);
    struct step step = pod ? pod_next_step(cluster, pod, now_ms) : (struct step){0};

    if (pod && step.again_ms && !cluster_history(cluster, pod)->allocated_ms)
        cluster_history(cluster, pod)->allocated_ms = now_ms;
    if (pod && step.kind == STEP_WITHDRAW)
        withdraw(cluster, pod, step.grant, now_ms);
    queue_set_pod(cluster, key, step.kind == STEP_QUEUE ? pod : NULL);
}

static void sort_claim(struct cluster *cluster, const char *key)
{
    const struct claim *claim = map_get(&cluster->claims, key);
    const struct pointers *pods = multimap_get(&cluster->pods_by_claim, key);

    queue_set_claim(cluster, key, claim && claim_is_waiting(cluster, claim) ? claim : NULL);
    vec_foreach(pod, pods)
        queue_retry_pod(cluster, *pod);
}

/* Works off the undecided changes, and those that this causes in turn. */
static void settle(struct cluster *cluster, int64_t now_ms)
{
    struct changes *undecided = &cluster->undecided;
    const void *present;

    while (map_count(&undecided->hosts) || map_count(&undecided->pods) ||
           map_count(&undecided->claims)) {
        auto_cleanup(changes_done) struct changes batch = *undecided;

        *undecided = (struct changes){0};
        map_foreach(present, cursor, &batch.hosts)
            review_host(cluster, cursor.key);
        map_foreach(present, cursor, &batch.claims)
            sort_claim(cluster, cursor.key);
        map_foreach(present, cursor, &batch.pods)
            sort_pod(cluster, cursor.key, now_ms);
    }
}

static void publish_wait(struct cluster *cluster, const char *key, const struct pod *pod)
{
    changes_mark(pod ? &cluster->unwritten.pods : &cluster->unwritten.claims, key);
    if (pod)
        vec_foreach(container, &pod->gpu_containers)
            changes_mark(&cluster->unwritten.claims, container->claim);
}

/* Returns whether the books changed. */
static bool serve(struct cluster *cluster, struct waiter *waiter, int64_t now_ms)
{
    const struct pod *pod = waiter->is_pod ? map_get(&cluster->pods, waiter->key) : NULL;
    const struct claim *claim = pod ? NULL : map_get(&cluster->claims, waiter->key);
    auto_cleanup(plan_done) struct plan plan = {0};

    if (pod)
        decide_pod(cluster, pod, now_ms, &plan);
    else if (claim_is_waiting(cluster, claim)) /* its pod may just have placed it */
        decide_claim(cluster, claim, now_ms, &plan);

    if (queue_note_wait(cluster, waiter, &plan.wait, now_ms))
        publish_wait(cluster, waiter->key, pod);
    if (!plan.host)
        return false;

    struct history *history = pod ? map_get(&cluster->histories, pod->meta.uid) : NULL;
    if (history)
        text_replace(&history->erased_from, NULL);
    cluster->next_grant++;
    books_replace(cluster, plan.replaces, plan.host, &plan.parts);
    return true;
}

int64_t round_run(struct cluster *cluster, int64_t now_ms)
{
    for (bool changed = true; changed;) {
        settle(cluster, now_ms);

        struct pointers due = queue_due(cluster, now_ms);
        int64_t room_epoch = cluster->room_epoch;

        /* Room that a move or a shrink frees belongs to the oldest, so start over then. */
        changed = false;
        for (size_t i = 0; i < due.count && room_epoch == cluster->room_epoch; i++)
            changed |= serve(cluster, due.items[i], now_ms);
        vec_done(&due);
    }
    return queue_next_ms(cluster);
}
