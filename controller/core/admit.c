#include "controller/core/admit.h"

#include <inttypes.h>

#include "controller/core/fragments.h"
#include "controller/core/hostmem.h"
#include "controller/core/legs.h"
#include "controller/core/place.h"
#include "controller/core/preempt.h"
#include "controller/core/split.h"
#include "controller/core/vacate.h"

static const char *name_of(const struct demand *member)
{
    const struct claim *claim = member->needs.items->claim;

    return claim->container ? claim->pod_name : claim->meta.name;
}

static void explain_member(const struct cluster *cluster, const struct request *request,
                           const struct demand *member, int64_t now_ms, struct plan *why)
{
    struct demand demand = *member;

    vec_foreach(other, &request->members)
        if (other > member)
            bulk_add_demand(&demand.rest, other);
    place_explain(cluster, &demand, now_ms, why);
    if (request->members.count > 1)
        plan_wait(why, why->wait.reason, "member %s %s", name_of(member), why->wait.message);
}

/* Places the members one after another, each seeing those before. Returns whether all found a
 * place. If not, `plans` stays empty, and `why`, if given, explains the first that did not. */
static bool place_all(struct cluster *cluster, struct request *request, enum level level,
                      int64_t now_ms, struct plans *plans, struct plan *why)
{
    auto_whatif struct whatif whatif = {.cluster = cluster};

    request_begin(request, cluster);
    vec_foreach(member, &request->members) {
        struct plan *plan = vec_add(plans);

        if (!place_at(cluster, member, level, now_ms, plan)) {
            if (why)
                explain_member(cluster, request, member, now_ms, why);
            plans_done(plans);
            return false;
        }
        request_note(request, plan);
        if (request->members.count > 1)
            whatif_enter(&whatif, plan, ASSIGNMENT_BOUND, member->pod);
    }
    return true;
}

/* A pod that has started on its handle must be served in the same way again. */
static enum locality locality_of(const struct cluster *cluster, const struct request *request)
{
    const struct demand *member = request->members.items;
    const struct handle *handle = member->pod ? cluster_handle_of(cluster, member->pod) : NULL;
    enum locality asked = member->needs.items->claim->spec.locality;

    if (asked != LOCALITY_ANY)
        return asked;
    if (request->extends || handle_is_remote(handle))
        return LOCALITY_REMOTE;
    return cluster->runs_no_servers || (handle && handle->node) ? LOCALITY_LOCAL : LOCALITY_ANY;
}

bool admit_may_be_local(const struct cluster *cluster, const struct request *request)
{
    return locality_of(cluster, request) != LOCALITY_REMOTE;
}

bool admit_may_be_remote(const struct cluster *cluster, const struct request *request)
{
    return locality_of(cluster, request) != LOCALITY_LOCAL;
}

/* As things are, or else once idle slices have moved. */
static bool find_local_room(struct cluster *cluster, struct request *request, int64_t now_ms,
                            struct decision *decision)
{
    if (place_all(cluster, request, LEVEL_ROOM, now_ms, &decision->plans, NULL))
        return true;

    auto_cleanup(vacating_done) struct vacating vacating;
    vacating_init(&vacating, cluster, request, false, now_ms);
    while (vacating_next(&vacating)) {
        if (place_all(cluster, request, LEVEL_ROOM, now_ms, &decision->plans, NULL)) {
            vacating_take(&vacating, decision);
            return true;
        }
    }
    return false;
}

/* Likewise. */
static bool find_local_victims(struct cluster *cluster, struct request *request, int64_t now_ms,
                               struct decision *decision)
{
    if (preempt(cluster, request, now_ms, decision))
        return true;

    auto_cleanup(vacating_done) struct vacating vacating;
    vacating_init(&vacating, cluster, request, true, now_ms);
    while (vacating_next(&vacating)) {
        if (preempt(cluster, request, now_ms, decision)) {
            vacating_take(&vacating, decision);
            return true;
        }
    }
    return false;
}

static bool find_room(struct cluster *cluster, struct request *request, int64_t now_ms,
                      struct decision *decision)
{
    if (split_as_reserved(cluster, request, VIEW_NOW, now_ms, &decision->plans) ||
        (admit_may_be_local(cluster, request) &&
         find_local_room(cluster, request, now_ms, decision)))
        return true;
    return admit_may_be_remote(cluster, request) &&
           split_place(cluster, request, LEVEL_ROOM, now_ms, &decision->plans);
}

static bool find_victims(struct cluster *cluster, struct request *request, int64_t now_ms,
                         struct decision *decision)
{
    if (admit_may_be_local(cluster, request) &&
        find_local_victims(cluster, request, now_ms, decision))
        return true;
    return admit_may_be_remote(cluster, request) &&
           split_preempt(cluster, request, now_ms, decision);
}

static bool all_are_as_reserved(const struct plans *plans)
{
    vec_foreach(plan, plans)
        if (!plan->replaces || !plan_takes_as(plan, plan->replaces->host, &plan->replaces->parts))
            return false;
    return true;
}

/* A standing claim's pods join it once it is bound. */
static void finish(const struct cluster *cluster, const struct request *request,
                   enum assignment_state state, int64_t now_ms, struct plans *plans)
{
    for (size_t i = 0; i < plans->count; i++) {
        const struct pod *pod = plans->items[i].position ? NULL : request->members.items[i].pod;

        plan_stamp(&plans->items[i], cluster, &request->claimant, now_ms);
        if (pod && !pod->claim)
            plan_add_holder(&plans->items[i], pod);
        vec_foreach(part, &plans->items[i].parts)
            part->state = state;
    }
}

static void grant_now(const struct cluster *cluster, const struct request *request, int64_t now_ms,
                      struct decision *decision)
{
    struct plans *plans = &decision->plans;

    if (request->members.count > 1 && !all_are_as_reserved(plans))
        finish(cluster, request, ASSIGNMENT_RESERVED, now_ms, plans);
    else if (request->members.count == 1 ||
             grant_unit_is_committed(cluster, plans->items->replaces))
        finish(cluster, request, ASSIGNMENT_BOUND, now_ms, plans);
    else
        plans_done(plans);
}

static void await_victims(const struct host *host, struct decision *decision)
{
    struct plan plan = {0};

    plan_wait(&plan, REASON_WAITING_FOR_PREEMPTION,
              "room is reserved on node %s, and waits for preempted claims to end", host->name);
    plan.wait.on_pods = true;
    decision_take(decision, &plan);
}

static void keep_reservation(const struct request *request, struct decision *decision)
{
    plans_done(&decision->plans);
    plans_done(&decision->moves);
    await_victims(request->members.items->replaces->host, decision);
}

static void reserve(const struct cluster *cluster, const struct request *request, int64_t now_ms,
                    struct decision *decision)
{
    await_victims(decision->plans.items->host, decision);
    if (!decision->victims.count && !decision->plans.items->legs &&
        all_are_as_reserved(&decision->plans))
        plans_done(&decision->plans);
    else
        finish(cluster, request, ASSIGNMENT_RESERVED, now_ms, &decision->plans);
}

void admit_release(const struct request *request, struct decision *decision)
{
    vec_foreach(member, &request->members)
        if (member->replaces && grant_is_reserved(member->replaces))
            *vec_add(&decision->plans) =
                (struct plan){.host = member->replaces->host, .replaces = member->replaces};
}

static bool is_unusable(const struct request *request, struct decision *decision)
{
    struct plan plan = {0};

    vec_foreach(member, &request->members)
        vec_foreach(need, &member->needs)
            if (need->claim->invalid)
                plan_wait(&plan, REASON_INVALID_SPEC, "%s", need->claim->invalid);
    vec_foreach(member, &request->members)
        vec_foreach(need, &member->needs)
            if (need->claim->spec.locality != LOCALITY_LOCAL && member->needs.count > 1)
                plan_wait(&plan, REASON_INVALID_SPEC,
                          "a pod with several inline claims can have only Local ones");
    if (request->claimant.missing_class)
        plan_wait(&plan, REASON_PRIORITY_CLASS_NOT_FOUND, "PriorityClass %s does not exist",
                  request->claimant.missing_class);
    if (plan.wait.reason == REASON_NONE)
        return false;
    decision_take(decision, &plan);
    return true;
}

/* Members that each could fit may be too many for the cards or for a quota. */
static void explain_gang(struct cluster *cluster, struct request *request, int64_t now_ms,
                         struct plan *why)
{
    const struct tenant *tenant = map_get(&cluster->tenants, request->claimant.namespace);
    auto_cleanup(plans_done) struct plans plans = {0};

    place_all(cluster, request, LEVEL_ROOM, now_ms, &plans, why);
    if (!place_all(cluster, request, LEVEL_QUOTA_ALONE, now_ms, &plans, NULL)) {
        if (why->wait.reason < REASON_NO_MATCHING_GPU)
            plan_wait(why, REASON_NO_MATCHING_GPU,
                      "the pool has too few suitable GPUs for its members to have distinct ones");
    } else if (tenant) {
        vec_foreach(account, &tenant->accounts) {
            struct usage usage = {0};

            vec_foreach(plan, &plans)
                usage_add(&usage, quota_usage(account->quota, &plan->parts), 1);
            if (!usage_within(&usage, &account->quota->max))
                plan_wait(why, REASON_EXCEEDS_QUOTA, "together its members exceed GPUQuota %s",
                          account->quota->meta.name);
        }
    }
    plan_wait(why, why->wait.reason, "gang %s of %zu: %s", request->claimant.gang,
              request->members.count, why->wait.message);
}

/* Of two ways, the one that comes nearer to a grant is explained. */
static void explain_request(struct cluster *cluster, struct request *request, int64_t now_ms,
                            struct plan *why)
{
    auto_cleanup(plan_done) struct plan remote = {0};

    request_begin(request, cluster);
    if (request->members.count > 1)
        explain_gang(cluster, request, now_ms, why);
    else if (admit_may_be_local(cluster, request))
        place_explain(cluster, request->members.items, now_ms, why);
    if (!admit_may_be_remote(cluster, request))
        return;

    split_explain(cluster, request, now_ms, &remote);
    remote.wait.on_pods |= why->wait.on_pods;
    why->wait.on_pods = remote.wait.on_pods;
    if (why->wait.reason == REASON_NONE || why->wait.reason >= REASON_NO_MATCHING_GPU ||
        remote.wait.reason < REASON_NO_MATCHING_GPU) {
        struct wait local = why->wait;

        why->wait = remote.wait;
        remote.wait = local;
    }
}

/* Room is held only where cards or hostMemory are lacking: a full node frees nothing by a hold. */
static bool lacks_cards(const struct plans *plans)
{
    vec_foreach(plan, plans) {
        if (!hostmem_admits(plan->host, &plan->parts, plan->replaces, VIEW_NOW))
            return true;
        vec_foreach(card, &plan->host->cards) {
            struct booking total = card_booked_without(plan->host, card, plan->replaces, VIEW_NOW);
            struct booking own = ledger_plan(&plan->parts, card->gpu->uuid);

            booking_add(&total, &own, 1);
            if (own.memory_mib &&
                card_carries(plan->host, card->gpu, &total, MODE_VIRTUAL) != VERDICT_FITS)
                return true;
        }
    }
    return false;
}

static void find_hold(struct cluster *cluster, struct request *request, int64_t now_ms,
                      struct decision *decision)
{
    struct plans *hold = &decision->hold;

    if (admit_may_be_local(cluster, request) &&
        place_all(cluster, request, LEVEL_HEALTH, now_ms, hold, NULL) && !lacks_cards(hold))
        plans_done(hold);
    if (!hold->count && admit_may_be_remote(cluster, request) &&
        split_place(cluster, request, LEVEL_HEALTH, now_ms, hold) && !lacks_cards(hold))
        plans_done(hold);
}

/* On larger cards than it has reclaimed, a claim may exceed its guarantee. It would be preempted
 * for the very reservation whose other legs it has just freed, reclaim again, and so on for ever.
 * So it waits for its victims. */
static bool outgrows_reclaim(const struct cluster *cluster, const struct request *request,
                             const struct plans *plans)
{
    const struct grant *reserved = request->members.items->replaces;
    int64_t excess_mib = 0;

    if (request->members.count > 1 || !reserved || !reserved->parts.items->reclaimed ||
        !multimap_get(&cluster->victims, reserved->parts.items->claim_uid)->count)
        return false;
    auto_legs struct legs legs = legs_all(reserved);
    vec_foreach(leg, &legs)
        if (grant_is_reserved(*leg))
            excess_mib -= quota_usage(NULL, &(*leg)->parts).memory_mib;
    vec_foreach(plan, plans)
        excess_mib += quota_usage(NULL, &plan->parts).memory_mib;
    return excess_mib > 0;
}

/* The quota that it lacks is only a write away, so it needs no reservation. */
static bool awaits_refund(const struct cluster *cluster, const struct request *request,
                          const struct decision *decision)
{
    struct excess excess;

    return !decision->victims.count && !request->members.items->replaces &&
           !quota_admits(cluster, &decision->plans.items->parts, NULL, VIEW_NOW, false, &excess) &&
           quota_account(cluster, excess.quota)->refunds.count;
}

void admit(struct cluster *cluster, struct request *request, enum aim aim, int64_t now_ms,
           struct decision *decision)
{
    struct plan why = {0};

    if (aim == AIM_HOLD) {
        find_hold(cluster, request, now_ms, decision);
        return;
    }
    if (is_unusable(request, decision)) {
        admit_release(request, decision);
        return;
    }
    if (find_room(cluster, request, now_ms, decision)) {
        if (outgrows_reclaim(cluster, request, &decision->plans))
            keep_reservation(request, decision);
        else
            grant_now(cluster, request, now_ms, decision);
        return;
    }
    if (split_as_reserved(cluster, request, VIEW_PLANNED, now_ms, &decision->plans)) {
        keep_reservation(request, decision);
        return;
    }
    if (find_victims(cluster, request, now_ms, decision)) {
        if (!awaits_refund(cluster, request, decision)) {
            reserve(cluster, request, now_ms, decision);
            return;
        }
        plans_done(&decision->plans);
        plans_done(&decision->moves);
    }

    explain_request(cluster, request, now_ms, &why);
    if (decision->wait.retry_ms && why.wait.reason < REASON_NO_MATCHING_GPU)
        plan_wait(
            &why, why.wait.reason,
            "%s. Some claims cannot be preempted until they have run for the pool's minRuntime",
            why.wait.message);
    decision_take(decision, &why);
    admit_release(request, decision);
    if (aim == AIM_GRANT_OR_HOLD && !decision->plans.count && reason_is_room(decision->wait.reason))
        find_hold(cluster, request, now_ms, decision);
}

void admit_move(struct cluster *cluster, struct request *request, int64_t now_ms,
                struct decision *decision)
{
    auto_cleanup(plan_done) struct plan why = {0};

    if (is_unusable(request, decision))
        return;
    if (find_room(cluster, request, now_ms, decision)) {
        finish(cluster, request, ASSIGNMENT_BOUND, now_ms, &decision->plans);
        return;
    }
    explain_request(cluster, request, now_ms, &why);
    decision_take(decision, &why);
}

bool admit_move_by_preemption(struct cluster *cluster, struct request *request, int64_t now_ms,
                              struct decision *decision)
{
    if (find_victims(cluster, request, now_ms, decision) && decision->victims.count) {
        reserve(cluster, request, now_ms, decision);
        return true;
    }
    plans_done(&decision->plans);
    plans_done(&decision->moves);
    return false;
}
