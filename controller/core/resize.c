#include "controller/core/resize.h"

#include "controller/core/admit.h"
#include "controller/core/cardfit.h"
#include "controller/core/explain.h"
#include "controller/core/growth.h"
#include "controller/core/hostmem.h"
#include "controller/core/legs.h"
#include "controller/core/preempt.h"
#include "controller/core/queue.h"
#include "controller/core/whatif.h"
#include "lib/api/extremes.h"

/* On a card that is missing, nothing can be resolved, and so nothing changes. */
static struct portion wanted_on(const struct host *host, const struct allocation *allocation,
                                const struct claim_spec *spec)
{
    const struct card *card = host_card(host, allocation->gpu);

    if (!card || gpu_usable_mib(card->gpu) == 0)
        return allocation->portion;
    return terms_resolve_edit(&allocation->portion, spec, card->gpu);
}

/* One that spills counts even with its limit down at its request, as below the least default. */
static bool runs_elastic(const struct portion *portion)
{
    return portion->spills || portion_is_elastic(portion);
}

struct difference {
    bool kind; /* the mode or the elasticity, which a running process cannot follow */
    bool count, amounts;
    bool more; /* cards for a remote claim, which its pods can follow */
};

static void compare_leg(const struct grant *leg, const struct claim *claim,
                        struct difference *difference)
{
    vec_foreach(allocation, &grant_part(leg, claim->meta.uid)->allocations) {
        struct portion wanted = wanted_on(leg->host, allocation, &claim->spec);

        difference->kind |= runs_elastic(&wanted) != runs_elastic(&allocation->portion);
        difference->amounts |= !portion_equal(&wanted, &allocation->portion);
    }
}

static struct difference compare(const struct grant *grant, const struct claim *claim)
{
    const struct assignment *part = grant_part(grant, claim->meta.uid);
    int64_t cards =
        grant_is_remote(grant) ? legs_count_cards(grant) : (int64_t)part->allocations.count;
    auto_legs struct legs legs = legs_held(grant);
    struct difference difference = {
        .kind = part->mode != claim_spec_mode(&claim->spec),
        .count = cards != claim_spec_count(&claim->spec),
        .more = grant_is_remote(grant) && cards < claim_spec_count(&claim->spec),
    };

    vec_foreach(leg, &legs)
        compare_leg(*leg, claim, &difference);
    return difference;
}

bool resize_is_due(const struct grant *grant, const struct claim *claim)
{
    struct difference difference = compare(grant, claim);

    return claim->invalid || difference.kind || difference.count || difference.amounts ||
           legs_keep_room_for(grant, claim);
}

/* Memory that running processes may still use stays booked until the agent says it is free. */
static void set_amounts(struct assignment *part, const struct host *host,
                        const struct claim_spec *spec)
{
    bool watched = part->holders.count && part->mode == MODE_VIRTUAL;

    vec_foreach(allocation, &part->allocations) {
        int64_t booked_mib =
            allocation->held_mib ? allocation->held_mib : allocation->portion.memory_limit_mib;
        int64_t firm_mib = allocation_firm_mib(allocation);
        struct portion wanted = wanted_on(host, allocation, spec);

        allocation->portion = wanted;
        allocation->wanted_mib = allocation->wanted_firm_mib = allocation->wanted_compute = 0;
        allocation->held_mib = watched && wanted.memory_limit_mib < booked_mib ? booked_mib : 0;
        allocation->held_firm_mib =
            watched && wanted.spills && wanted.memory_request_mib < firm_mib ? firm_mib : 0;
    }
    part->shrunk_generation = 0;
}

/* On all of its legs or on none, unless one must make room for the others. Returns the reason to
 * wait. */
static enum reason resize_in_place(struct cluster *cluster, const struct legs *legs,
                                   const struct claim *claim, struct decision *decision)
{
    auto_whatif struct whatif resized = {.cluster = cluster};
    auto_buffer struct buffer wanted = {0}, why = {0};
    struct plan wait = {0};

    vec_foreach(item, legs) {
        struct grant *leg = *item;
        struct plan *plan = vec_add(&decision->plans);

        *plan = (struct plan){.host = leg->host, .parts = grant_copy_parts(leg), .replaces = leg};
        vec_foreach(part, &plan->parts)
            if (text_equal(part->claim_uid, claim->meta.uid))
                set_amounts(part, leg->host, &claim->spec);
    }

    growth_put_giver_ahead(&decision->plans);
    size_t count = decision->plans.count;
    enum reason reason = count > 1 ? growth_check_legs(&decision->plans, &why) : REASON_NONE;
    for (size_t i = 0; i < count && reason == REASON_NONE; i++) {
        const struct plan *plan = &decision->plans.items[i];

        reason = growth_check(cluster, plan->replaces, &plan->parts, &why);
        if (i + 1 < count)
            whatif_enter(&resized, plan, ASSIGNMENT_BOUND, NULL);
    }
    if (reason == REASON_NONE)
        return reason;
    plans_done(&decision->plans);
    describe_spec(&claim->spec, &wanted);
    plan_wait(&wait, reason, "needs %s; %s", buffer_text(&wanted), buffer_text(&why));
    decision_take(decision, &wait);
    return reason;
}

/* The grant as it is, with room kept for the amounts of `spec`, or with none if that is NULL. */
static struct plan keeping_room(struct grant *grant, const struct claim *claim,
                                const struct claim_spec *spec)
{
    struct plan plan = {.host = grant->host, .parts = grant_copy_parts(grant), .replaces = grant};

    vec_foreach(part, &plan.parts) {
        if (!text_equal(part->claim_uid, claim->meta.uid))
            continue;
        vec_foreach(allocation, &part->allocations) {
            struct portion wanted =
                spec ? wanted_on(grant->host, allocation, spec) : (struct portion){0};

            allocation->wanted_mib = wanted.memory_limit_mib;
            allocation->wanted_firm_mib = wanted.spills ? wanted.memory_request_mib : 0;
            allocation->wanted_compute = wanted.compute_request;
        }
    }
    return plan;
}

static bool grow_by_preemption(struct cluster *cluster, const struct legs *legs,
                               const struct claimant *claimant, const struct claim *claim,
                               int64_t now_ms, struct decision *decision)
{
    auto_cleanup(request_done) struct request request = {0};
    auto_cleanup(plans_done) struct plans grown = {0};
    struct need need = {claim, STAGE_ALWAYS};
    struct plan wait = {0};

    vec_foreach(leg, legs) {
        request_add(&request, &(struct demand){.needs = {&need, 1}, .replaces = *leg}, claimant);
        *vec_add(&grown) = keeping_room(*leg, claim, &claim->spec);
    }
    if (!preempt_for_growth(cluster, &request, &grown, now_ms, decision))
        return false;
    vec_foreach(plan, &grown)
        if (decision->victims.count || !plan_takes_as(plan, plan->host, &plan->replaces->parts))
            decision_take(decision, plan);
    plan_wait(&wait, REASON_WAITING_FOR_PREEMPTION,
              "room is reserved for the growth, and waits for preempted claims to end");
    decision_take(decision, &wait);
    return true;
}

/* What the growth lacks, as if another claim waited for that. */
static struct plan hold_for_growth(const struct grant *grant, const struct claim *claim)
{
    struct plan hold = {.host = grant->host};
    struct assignment *part = vec_add(&hold.parts);

    *part = assignment_copy(grant_part(grant, claim->meta.uid));
    vec_foreach(allocation, &part->allocations) {
        const struct portion *has = &allocation->portion;
        struct portion wanted = wanted_on(grant->host, allocation, &claim->spec);
        int64_t mib = wanted.memory_limit_mib - has->memory_limit_mib;
        int64_t firm_mib = portion_firm_mib(&wanted) - portion_firm_mib(has);
        int64_t compute = wanted.compute_request - has->compute_request;

        *allocation = (struct allocation){
            allocation->gpu,
            allocation->model,
            .portion = {larger(firm_mib, 0), larger(mib, 0), larger(compute, 0),
                        .spills = has->spills},
        };
    }
    return hold;
}

/* Such a one may stay for good, and a hold would then only keep the card idle. */
static bool has_protected_neighbour(const struct cluster *cluster, const struct grant *grant)
{
    vec_foreach(item, &grant->host->grants) {
        const struct grant *other = *item;

        vec_foreach(allocation, &other->parts.items->allocations)
            if (other->tenant != grant->tenant && grant_is_on(grant, allocation->gpu) &&
                rank_is_protected(cluster, other))
                return true;
    }
    return false;
}

static bool is_worth_holding(const struct cluster *cluster, struct grant *grant,
                             const struct claim *claim)
{
    auto_cleanup(plan_done) struct plan grown = keeping_room(grant, claim, &claim->spec);

    return !has_protected_neighbour(cluster, grant) &&
           hostmem_is_worth_holding(grant->host, &grown.parts);
}

static bool preemption_may_end(enum reason wait)
{
    return wait == REASON_WAITING_FOR_CAPACITY || wait == REASON_WAITING_FOR_QUOTA;
}

static void add_bound_claim(struct request *request, const struct cluster *cluster,
                            struct grant *grant, const struct claim *claim)
{
    struct claimant claimant = claimant_of_claim(cluster, claim, queue_pod_of(cluster, claim));
    struct need need = {claim, STAGE_ALWAYS};

    claimant.priority = grant->parts.items->own_priority;
    claimant.missing_class = NULL;
    request_add(request, &(struct demand){.needs = {&need, 1}, .replaces = grant}, &claimant);
}

/* Gives up the room that is kept for new amounts. Returns whether there is any. */
static bool release_growth(const struct legs *legs, const struct claim *claim,
                           struct decision *decision)
{
    vec_foreach(leg, legs)
        if (assignment_is_growing(grant_part(*leg, claim->meta.uid)))
            *vec_add(&decision->plans) = keeping_room(*leg, claim, NULL);
    return decision->plans.count > 0;
}

static void hold_growth(const struct cluster *cluster, const struct legs *legs,
                        const struct claim *claim, struct decision *decision)
{
    vec_foreach(leg, legs)
        if (!is_worth_holding(cluster, *leg, claim))
            return;
    vec_foreach(leg, legs)
        *vec_add(&decision->hold) = hold_for_growth(*leg, claim);
}

static void wait_for_pods(const struct grant *grant, const struct difference *difference,
                          struct decision *decision)
{
    struct plan plan = {0};

    if (grant_is_remote(grant) && !difference->kind)
        plan_wait(&plan, REASON_WAITING_FOR_PODS,
                  "new processes see the lower count; the other cards stay booked until no pod "
                  "runs on the claim");
    else
        plan_wait(&plan, REASON_WAITING_FOR_PODS,
                  "a change of mode, count or elasticity applies once no pod runs on the claim");
    decision_take(decision, &plan);
}

/* New amounts come first, and the count follows once they are in force. */
void resize(struct cluster *cluster, struct grant *grant, const struct claim *claim, enum aim aim,
            int64_t now_ms, struct decision *decision)
{
    struct difference difference = compare(grant, claim);
    bool idle = !claim->container && !grant_has_holders(grant);
    bool in_place = difference.amounts && !difference.kind && !(idle && difference.count);
    bool extends = difference.more && !difference.kind && !difference.amounts && !claim->invalid;
    auto_cleanup(request_done) struct request request = {0};
    auto_legs struct legs legs = legs_held(grant);
    struct grant *extension = legs_reserved(grant);
    enum reason in_place_wait = REASON_NONE;
    struct plan plan = {0};

    if (extension && !extends) {
        *vec_add(&decision->plans) = (struct plan){.host = extension->host, .replaces = extension};
        return;
    }
    if (claim->invalid) {
        plan_wait(&plan, REASON_INVALID_SPEC, "%s", claim->invalid);
        decision_take(decision, &plan);
    } else if (in_place) {
        in_place_wait = resize_in_place(cluster, &legs, claim, decision);
    } else if (!idle && !extends && (difference.kind || difference.count)) {
        wait_for_pods(grant, &difference, decision);
    }

    add_bound_claim(&request, cluster, grant, claim);
    if (!decision->plans.count && idle &&
        (difference.kind || difference.count || difference.amounts))
        admit_move(cluster, &request, now_ms, decision);
    if (decision->plans.count)
        return;
    if (in_place
            ? preemption_may_end(in_place_wait) &&
                  grow_by_preemption(cluster, &legs, &request.claimant, claim, now_ms, decision)
            : idle && !extends && !grant->parts.items->gang &&
                  preemption_may_end(decision->wait.reason) &&
                  admit_move_by_preemption(cluster, &request, now_ms, decision))
        return;
    if (release_growth(&legs, claim, decision))
        return;
    if (extends) {
        request.extends = grant;
        request.members.items->replaces = extension;
        admit(cluster, &request, aim, now_ms, decision);
    } else if (aim == AIM_GRANT_OR_HOLD && in_place_wait == REASON_WAITING_FOR_CAPACITY) {
        hold_growth(cluster, &legs, claim, decision);
    }
}
