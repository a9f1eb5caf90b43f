#include "controller/core/round.h"

#include <inttypes.h>

#include "controller/core/backlog.h"
#include "controller/core/books.h"
#include "controller/core/decide.h"
#include "controller/core/eviction.h"
#include "controller/core/hold.h"
#include "controller/core/legs.h"
#include "controller/core/meter.h"
#include "controller/core/migration.h"
#include "controller/core/move.h"
#include "controller/core/residence.h"
#include "controller/core/resume.h"
#include "controller/core/review.h"
#include "controller/core/step.h"
#include "controller/core/suspension.h"
#include "controller/core/turn.h"
#include "controller/core/vacate.h"
#include "lib/base/backoff.h"

/* After this much effort, the caller gets its loop back for a turn. A try that comes to nothing
 * has looked at every node, and so counts for more. */
#define MAX_EFFORT 1024
#define FRUITLESS_EFFORT 16

#define REFUSAL_FIRST_MS 10000
#define REFUSAL_MAX_MS 300000

static void review_host(struct cluster *cluster, const char *name, int64_t now_ms)
{
    struct host *host = map_get(&cluster->hosts, name);

    if (!host)
        return;
    /* Backwards, since a grant that is replaced goes to the end. */
    for (size_t i = host->grants.count; i-- > 0;) {
        struct grant *grant = host->grants.items[i];
        bool was_ending = grant->ending;
        struct assignments parts;

        grant->ending = grant->parts.items->container && grant_has_terminating_pod(cluster, grant);
        if (grant->ending != was_ending)
            queue_retry_gang(cluster, grant->gang);
        if (!leg_is_stranded(grant) && eviction_review(cluster, grant, now_ms)) {
            cluster_touch_host(cluster, host->name); /* any of its grants may have been replaced */
            return;
        }
        if (review_grant(cluster, grant, &parts))
            books_replace(cluster, grant, host, &parts);
    }
    migration_review(cluster, host, now_ms);
    if (!host->pool)
        hold_end_on(cluster, host);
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

    if (!pod->node && ouster_of(grant).cause == OUSTER_NONE)
        note_refusal(cluster_history(cluster, pod), pod, now_ms);
    if (!grant->parts.items->container) {
        parts = grant_copy_parts(grant);
        parts_remove_holder(&parts, pod->meta.uid);
    }
    books_replace(cluster, grant, grant->host, &parts);
}

static void note_offence(struct cluster *cluster, const struct pod *pod, const struct step *step,
                         int64_t now_ms)
{
    struct history *known = map_get(&cluster->histories, pod->meta.uid);

    if (step_reclaims_memory(step) && !(known && known->offended_ms))
        cluster_history(cluster, pod)->offended_ms = now_ms;
    else if (known && !step_reclaims_memory(step))
        known->offended_ms = 0;
}

static void sort_pod(struct cluster *cluster, const char *key, int64_t now_ms)
{
    const struct pod *pod = map_get(&cluster->pods, key);
    struct step step = pod ? pod_next_step(cluster, pod, now_ms) : (struct step){0};

    if (pod && step.again_ms && !step.grant->leaving &&
        !cluster_history(cluster, pod)->allocated_ms)
        cluster_history(cluster, pod)->allocated_ms = now_ms;
    if (pod)
        note_offence(cluster, pod, &step, now_ms);
    if (pod && step.kind == STEP_WITHDRAW)
        withdraw(cluster, pod, step.grant, now_ms);
    queue_set_pod(cluster, key, step.kind == STEP_QUEUE || step.queues ? pod : NULL);
}

static void sort_claim(struct cluster *cluster, const char *key)
{
    const struct claim *claim = map_get(&cluster->claims, key);
    const struct pointers *pods = multimap_get(&cluster->pods_by_claim, key);

    residence_update_users(cluster, key);
    queue_set_claim(cluster, key, claim && claim_is_waiting(cluster, claim) ? claim : NULL);
    vec_foreach(pod, pods)
        if (map_get(&cluster->waiting_pods, ((const struct pod *)*pod)->meta.key))
            cluster_touch_pod(cluster, ((const struct pod *)*pod)->meta.key);
}

/* Works off the undecided changes, and those that this causes in turn. */
static void settle(struct cluster *cluster, int64_t now_ms)
{
    struct changes *undecided = &cluster->undecided;
    const void *present;

    while (map_count(&undecided->hosts) || map_count(&undecided->pods) ||
           map_count(&undecided->claims) || map_count(&undecided->gangs)) {
        auto_cleanup(changes_done) struct changes batch = *undecided;

        *undecided = (struct changes){0};
        map_foreach(present, cursor, &batch.hosts)
            review_host(cluster, cursor.key, now_ms);
        map_foreach(present, cursor, &batch.claims)
            sort_claim(cluster, cursor.key);
        map_foreach(present, cursor, &batch.pods)
            sort_pod(cluster, cursor.key, now_ms);
        map_foreach(present, cursor, &batch.gangs) {
            books_touch_gang(cluster, cursor.key);
            queue_retry_gang(cluster, cursor.key);
        }
    }
}

/* All the claims that resume together show the wait of the one that queues. */
static void publish_to_unit(struct cluster *cluster, const struct waiter *waiter)
{
    const struct claim *lead = map_get(&cluster->claims, waiter->key);
    struct pointers claims = {0};

    resume_list_claims(cluster, books_grant_of_claim(cluster, lead->meta.uid), &claims);
    vec_foreach(claim, &claims)
        changes_mark(&cluster->unwritten.claims, ((const struct claim *)*claim)->meta.key);
    vec_done(&claims);
}

static void publish_wait(struct cluster *cluster, const struct waiter *waiter)
{
    const struct pod *pod = waiter->is_pod ? map_get(&cluster->pods, waiter->key) : NULL;
    const struct pointers *users = multimap_get(&cluster->pods_by_claim, pod ? NULL : waiter->key);

    changes_mark(pod ? &cluster->unwritten.pods : &cluster->unwritten.claims, waiter->key);
    if (waiter->resuming)
        publish_to_unit(cluster, waiter);
    vec_foreach(user, users)
        changes_mark(&cluster->unwritten.pods, ((const struct pod *)*user)->meta.key);
    if (pod)
        vec_foreach(container, &pod->gpu_containers)
            changes_mark(&cluster->unwritten.claims, container->claim);
}

static void enter(struct cluster *cluster, struct plan *plan, bool reclaimed)
{
    cluster->next_grant += plan->position == 0;
    vec_foreach(part, &plan->parts) {
        if (!*part->grant)
            (void)snprintf(part->grant, sizeof part->grant, "%012" PRIx64,
                           cluster->next_grant & UINT64_C(0xffffffffffff));
        if (part->leg.remote && !*part->leg.set)
            memcpy(part->leg.set, part->grant, sizeof part->leg.set);
        part->reclaimed = reclaimed;
        if (part->state == ASSIGNMENT_BOUND)
            map_remove(&cluster->preempted, part->claim_uid);
    }
    books_replace(cluster, plan->replaces, plan->host, &plan->parts);
}

static void enter_all(struct cluster *cluster, struct plans *plans, bool reclaims)
{
    bool reclaimed = false;

    vec_foreach(plan, plans) {
        if (!plan->position) /* of legs, the first replaces for all */
            reclaimed = reclaims || (plan->replaces && plan->replaces->parts.items->reclaimed);
        enter(cluster, plan, reclaimed);
    }
}

static void enter_moves(struct cluster *cluster, struct decision *decision)
{
    move_tell(cluster, decision);
    enter_all(cluster, &decision->moves, false);
}

static void decide_behind_holds(struct cluster *cluster, const struct turns *turns,
                                const struct pointers *party, enum aim aim,
                                struct decision *decision)
{
    struct waiter *waiter = party->items[0]; /* a gang stands where its oldest does */
    auto_whatif struct whatif holds = {.cluster = cluster};

    if (aim == AIM_GRANT_OR_HOLD && hold_is_ahead(cluster, waiter, &turns->capacity))
        aim = AIM_GRANT;
    hold_suppose(&holds, waiter, &turns->capacity);
    decide(cluster, party, aim, turns->now_ms, decision);
    vacate_held(cluster, waiter, turns->now_ms, decision);
}

/* For the plans of newcomers. A remote claim counts once, by its lead. */
static void meter_waits(struct cluster *cluster, const struct plans *plans, int64_t now_ms)
{
    vec_foreach(plan, plans) {
        vec_foreach(part, &plan->parts) {
            const struct claim *claim = cluster_claim_of(cluster, part);

            if (claim && part->state == ASSIGNMENT_BOUND && !plan->position)
                meter_note_wait(cluster, plan->host->pool,
                                now_ms - backlog_since_ms(claim, now_ms));
        }
    }
}

/* Returns whether the books changed. */
static bool serve(struct cluster *cluster, const struct turns *turns, struct waiter *waiter)
{
    struct pointers party = decide_party(cluster, waiter);
    auto_cleanup(decision_done) struct decision decision = {0};

    decide_behind_holds(cluster, turns, &party, AIM_GRANT_OR_HOLD, &decision);
    vec_foreach(item, &party) {
        struct waiter *member = *item;
        const struct pod *pod = member->is_pod ? map_get(&cluster->pods, member->key) : NULL;
        struct history *history = pod ? map_get(&cluster->histories, pod->meta.uid) : NULL;

        if (queue_note_wait(cluster, member, &decision.wait, turns->now_ms))
            publish_wait(cluster, member);
        if (history && decision.plans.count)
            text_replace(&history->erased_from, NULL);
        hold_set(cluster, member, &decision.hold, &turns->capacity); /* the first takes it */
    }
    vec_done(&party);

    if (waiter->newcomer)
        meter_waits(cluster, &decision.plans, turns->now_ms);
    enter_moves(cluster, &decision);
    resume_tell(cluster, &decision);
    eviction_begin(cluster, &decision, turns->now_ms);
    enter_all(cluster, &decision.plans, decision.reclaims);
    return decision.plans.count || decision.moves.count;
}

static void give_hold(struct cluster *cluster, const struct turns *turns, struct waiter *waiter)
{
    struct pointers party = decide_party(cluster, waiter);
    auto_cleanup(decision_done) struct decision decision = {0};

    decide_behind_holds(cluster, turns, &party, AIM_HOLD, &decision);
    hold_set(cluster, party.items[0], &decision.hold, &turns->capacity);
    vec_done(&party);
    enter_moves(cluster, &decision);
}

/* Whether the last grant has made other waiters' entries out of date, or freed room that belongs to
 * those ahead. A plain newcomer does neither, so many are served in one pass. */
static bool upsets_the_queue(const struct cluster *cluster, const struct waiter *served,
                             bool entered)
{
    return map_count(&cluster->freed) ||
           (entered &&
            (!served->newcomer || served->gang || served->reserved ||
             (!served->is_pod && multimap_get(&cluster->pods_by_claim, served->key)->count)));
}

/* Returns whether anyone was tried. */
static bool serve_queue(struct cluster *cluster, int64_t now_ms, int *effort)
{
    struct waiter *waiter;
    struct turns turns;
    bool any = false;

    turns_init(&turns, cluster, now_ms);
    while ((waiter = turns_next(&turns))) {
        bool entered = false;

        if (turns_is_for_hold(&turns, waiter))
            give_hold(cluster, &turns, waiter);
        else
            entered = serve(cluster, &turns, waiter);
        any = true;
        *effort += entered ? 1 : FRUITLESS_EFFORT;
        if (*effort >= MAX_EFFORT || upsets_the_queue(cluster, waiter, entered))
            break;
    }
    turns_done(&turns, !waiter);
    return any;
}

static void prune_tenants(struct cluster *cluster)
{
    struct tenant *tenant;

    map_foreach(tenant, cursor, &cluster->tenants)
        cluster_prune_tenant(cluster, tenant);
}

int64_t round_run(struct cluster *cluster, int64_t now_ms)
{
    int effort = 0;
    bool any = false;

    if (!cluster->last_binding.bound_ms)
        cluster->last_binding.bound_ms = now_ms;
    suspension_mark_late(cluster, now_ms);
    settle(cluster, now_ms);
    while (effort < MAX_EFFORT &&
           (serve_queue(cluster, now_ms, &effort) || (!any && turns_refresh(cluster, now_ms)))) {
        any = true;
        settle(cluster, now_ms);
    }
    if (any)
        prune_tenants(cluster); /* those that what-ifs made */
    if (effort >= MAX_EFFORT)
        return now_ms;

    struct wait next = {.retry_ms = turns_next_ms(cluster)};
    wait_retry_at(&next, suspension_next_ms(cluster));
    return next.retry_ms;
}
