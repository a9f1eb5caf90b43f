#include "controller/core/eviction.h"

#include <inttypes.h>

#include "controller/core/books.h"
#include "controller/core/cardfit.h"
#include "controller/core/hostmem.h"
#include "controller/core/legs.h"
#include "controller/core/meter.h"
#include "controller/core/nodefit.h"
#include "controller/core/notices.h"
#include "controller/core/queue.h"
#include "controller/core/residence.h"
#include "controller/core/suspension.h"
#include "controller/core/whatif.h"

/* A mark of all zeroes lets the grant off. One that is suspended stays so: it has no room. */
static void set_mark(struct cluster *cluster, struct grant *grant, struct preemption mark)
{
    struct assignments parts = grant_copy_held(grant);

    vec_foreach(part, &parts) {
        part->preemption = mark;
        if (part->state != ASSIGNMENT_SUSPENDED) {
            part->state = mark.since_ms ? ASSIGNMENT_RELEASING : ASSIGNMENT_BOUND;
            part->suspend_generation = 0;
        }
        if (mark.since_ms && !part->container && cluster_claim_of(cluster, part))
            changes_mark(&cluster->preempted, part->claim_uid);
    }
    books_replace(cluster, grant, grant->host, &parts);
}

static int64_t count_fellows(const struct pointers *victims, const struct grant *grant)
{
    int64_t fellows = 0;

    if (!grant->gang)
        return 1;
    vec_foreach(other, victims)
        fellows += text_equal(((const struct grant *)*other)->gang, grant->gang) &&
                   !grant_is_reserved(*other);
    return fellows;
}

/* A tenant is told nothing of another's objects. */
static void tell_victim(struct cluster *cluster, const struct grant *victim,
                        const struct assignment *preemptor)
{
    const struct assignment *first = victim->parts.items;

    vec_foreach(part, &victim->parts) {
        if (text_equal(part->namespace, preemptor->namespace))
            cluster_notify(cluster, part, "Preempted",
                           "preempted for GPUClaim %s, of priority %" PRId64, preemptor->claim,
                           preemptor->own_priority);
        else if (preemptor->priority >
                 rank_capped(victim->tenant, victim->host->pool, first->own_priority))
            cluster_notify(cluster, part, "Preempted",
                           "preempted for a claim of priority %" PRId64 " in another namespace",
                           preemptor->priority);
        else
            cluster_notify(cluster, part, "Preempted",
                           "preempted, since another namespace reclaims its guaranteed share");
    }
}

static void tell_unsuspended(struct cluster *cluster, const struct grant *victim, const char *why)
{
    vec_foreach(part, &victim->parts) {
        const struct claim *claim = cluster_claim_of(cluster, part);

        if (claim && claim->spec.suspend_on_preempt && part->holders.count && !victim->ending)
            cluster_warn_unsuspended(cluster, part, why);
    }
}

void eviction_begin(struct cluster *cluster, const struct decision *decision, int64_t now_ms)
{
    struct VEC(struct preemption) marks = {0};
    size_t running = 0;

    if (!decision->victims.count)
        return;
    const struct assignment *preemptor = decision->plans.items->parts.items;
    vec_foreach(victim, &decision->victims) {
        const char *obstacle = decision->obstacles.items[marks.count];
        struct preemption *mark = vec_add(&marks);

        *mark = (struct preemption){.since_ms = now_ms,
                                    .fellows = count_fellows(&decision->victims, *victim),
                                    .suspend = !obstacle};
        text_copy(mark->by_claim_uid, UID_SIZE, preemptor->claim_uid);
        if (!grant_is_reserved(*victim) && !grant_follows(*victim)) {
            tell_victim(cluster, *victim, preemptor);
            if (obstacle)
                tell_unsuspended(cluster, *victim, obstacle);
            meter_note_preemption(cluster, *victim, !obstacle);
            running += ((const struct grant *)*victim)->parts.count;
        }
    }
    if (running)
        vec_foreach(plan, &decision->plans)
            cluster_notify(cluster, plan->parts.items, "Preempting",
                           "preempting %zu claim%s to make room on node %s", running,
                           running == 1 ? "" : "s", plan->host->name);
    for (size_t i = 0; i < marks.count; i++)
        set_mark(cluster, decision->victims.items[i], marks.items[i]);
    vec_done(&marks);
}

/* The grant that still waits for this victim, or NULL. */
static const struct grant *preemptor_of(const struct cluster *cluster, const struct grant *victim)
{
    const struct grant *grant =
        books_grant_of_claim(cluster, victim->parts.items->preemption.by_claim_uid);

    return grant && legs_await_room(grant) ? grant : NULL;
}

bool eviction_is_firm(const struct cluster *cluster, const struct grant *victim)
{
    const struct grant *preemptor = preemptor_of(cluster, victim);

    return grant_unit_is_committed(cluster, victim) &&
           (!preemptor || grant_unit_is_committed(cluster, preemptor));
}

int64_t eviction_deadline_ms(const struct grant *victim)
{
    return victim->parts.items->preemption.since_ms + host_preemption_timeout_ms(victim->host);
}

static bool is_crowded(const struct cluster *cluster, const struct grant *grant)
{
    const struct host *host = grant->host;

    vec_foreach(card, &host->cards)
        if (grant_is_on(grant, card->gpu->uuid) &&
            card_could_carry(host, card->gpu, &card->planned, MODE_VIRTUAL) != VERDICT_FITS)
            return true;
    if (hostmem_is_overplanned(host))
        return true;
    vec_foreach(account, &grant->tenant->accounts)
        if (!usage_within(&account->planned, &account->quota->max) &&
            !usage_within(&account->planned, &account->used))
            return true;
    vec_foreach(item, &host->pods) {
        const struct pod *pod = *item;
        const struct grant *own = pod->handle ? residence_grant_of(cluster, pod) : NULL;

        if (own && !own->leaving && nodefit_room(cluster, pod, host, VIEW_PLANNED) != NODE_FITS)
            return true;
    }
    return false;
}

/* Whether it could have preempted the victim itself. */
static bool has_right_to(const struct cluster *cluster, const struct grant *waiting,
                         const struct grant *victim)
{
    const struct assignment *part = waiting->parts.items;
    const struct claim *claim = cluster_claim_of(cluster, part);
    int64_t priority = victim->parts.items->own_priority;

    if (!claim || !claimant_of_claim(cluster, claim, queue_pod_of(cluster, claim)).preempts)
        return false;
    if (part->reclaimed && grant_is_reserved(waiting))
        return true; /* perhaps from the victim's preemptor, which would else be back at once */
    if (waiting->tenant == victim->tenant)
        return part->own_priority > priority;
    return part->priority > rank_capped(victim->tenant, victim->host->pool, priority) ||
           rank_is_protected(cluster, waiting);
}

static bool is_listed(const struct plans *plans, const struct grant *grant)
{
    vec_foreach(plan, plans)
        if (plan->replaces == grant)
            return true;
    return false;
}

/* A rider has reserved what a victim leaves over, with no right of its own to that victim. Adds
 * plans that withdraw such reservations. */
static void find_riders(const struct cluster *cluster, const struct pointers *grants,
                        const struct grant *victim, struct plans *withdrawals)
{
    vec_foreach(item, grants) {
        struct grant *grant = *item;

        if (grant_awaits_room(grant) && !is_listed(withdrawals, grant) &&
            !has_right_to(cluster, grant, victim))
            *vec_add(withdrawals) = (struct plan){
                .host = grant->host, .parts = grant_copy_held(grant), .replaces = grant};
    }
}

/* Its pods are gone, so only the write that drops it is missing. After a crash, its preemptor on
 * another node may have its quota already. */
static bool has_gone(const struct cluster *cluster, const struct pointers *unit)
{
    vec_foreach(item, unit) {
        const struct assignment *part = ((const struct grant *)*item)->parts.items;

        vec_foreach(holder, &part->holders)
            if (cluster_pod(cluster, part->namespace, holder->pod, holder->pod_uid))
                return false;
    }
    return eviction_is_firm(cluster, unit->items[0]);
}

/* A gang that has begun to go must go whole. */
static bool may_stay(struct cluster *cluster, const struct pointers *unit,
                     const struct plans *withdrawals)
{
    const struct grant *first = unit->items[0];
    auto_whatif struct whatif whatif = {.cluster = cluster};

    if ((int64_t)unit->count != first->parts.items->preemption.fellows || has_gone(cluster, unit))
        return false;
    vec_foreach(plan, withdrawals) {
        whatif_set_leaving(&whatif, plan->replaces, true);
        if (plan->parts.count)
            whatif_enter(&whatif, &(struct plan){plan->host, .parts = plan->parts},
                         ASSIGNMENT_BOUND, NULL);
    }
    vec_foreach(grant, unit)
        whatif_set_leaving(&whatif, *grant, false);
    vec_foreach(grant, unit)
        if (is_crowded(cluster, *grant) ||
            (first->gang && grant_has_terminating_pod(cluster, *grant)))
            return false;
    return true;
}

static bool let_off(struct cluster *cluster, const struct pointers *unit)
{
    auto_cleanup(plans_done) struct plans withdrawals = {0};

    if (!may_stay(cluster, unit, &withdrawals)) {
        vec_foreach(item, unit) {
            const struct grant *victim = *item;

            find_riders(cluster, &victim->host->grants, victim, &withdrawals);
            if (victim->tenant->accounts.count)
                find_riders(cluster, &victim->tenant->grants, victim, &withdrawals);
        }
        if (!withdrawals.count || !may_stay(cluster, unit, &withdrawals))
            return false;
    }
    vec_foreach(plan, &withdrawals)
        books_replace(cluster, plan->replaces, plan->host, &plan->parts);
    vec_foreach(victim, unit)
        set_mark(cluster, *victim, (struct preemption){0});
    return true;
}

static bool follow_gang(struct cluster *cluster, struct grant *grant)
{
    const struct pointers *gang = multimap_get(&cluster->grants_by_gang, grant->gang);

    vec_foreach(item, gang) {
        struct preemption mark = ((const struct grant *)*item)->parts.items->preemption;

        /* A gang's member that bound later is a replacement. Legs have none. */
        if (mark.since_ms > (grant_is_remote(grant) ? 0 : grant->parts.items->bound_ms) &&
            !(mark.suspend && grant_is_suspended(grant))) {
            set_mark(cluster, grant, mark);
            return true;
        }
    }
    return false;
}

bool eviction_review(struct cluster *cluster, struct grant *grant, int64_t now_ms)
{
    const struct pointers *gang = multimap_get(&cluster->grants_by_gang, grant->gang);

    if (!grant->leaving)
        return follow_gang(cluster, grant);
    vec_foreach(member, gang)
        if (!((const struct grant *)*member)->leaving && follow_gang(cluster, *member))
            return true;
    bool is_awaited = preemptor_of(cluster, grant) != NULL;
    if (is_awaited && !grant->keeps_pods)
        return false;

    /* What is off its cards is not simply let off: a preemptor on another node may have its quota.
     */
    struct pointers unit = grant_unit(cluster, grant);
    bool edited = unit.count && (suspension_complete(cluster, &unit) ||
                                 (!is_awaited && let_off(cluster, &unit)) ||
                                 suspension_give_up(cluster, &unit, now_ms));
    vec_done(&unit);
    return edited;
}
