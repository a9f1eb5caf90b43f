#include "controller/core/resume.h"

#include "controller/core/growth.h"
#include "controller/core/hostmem.h"
#include "controller/core/notices.h"
#include "controller/core/ouster.h"
#include "controller/core/whatif.h"
#include "lib/api/extremes.h"

static bool may_resume(const struct cluster *cluster, const struct grant *grant)
{
    return grant_is_suspended(grant) && !grant->leaving && !grant_lost_a_claim(cluster, grant);
}

static struct pointers resume_unit(const struct cluster *cluster, const struct grant *grant)
{
    struct pointers unit = grant_unit(cluster, grant);
    size_t kept = 0;

    vec_foreach(member, &unit)
        if (may_resume(cluster, *member))
            unit.items[kept++] = *member;
    unit.count = kept;
    return unit;
}

void resume_list_claims(const struct cluster *cluster, const struct grant *grant,
                        struct pointers *claims)
{
    struct pointers unit = resume_unit(cluster, grant);

    vec_foreach(member, &unit)
        vec_foreach(part, &((const struct grant *)*member)->parts)
            *vec_add(claims) = (void *)cluster_claim_of(cluster, part);
    vec_done(&unit);
}

/* A gang has the priority of its lowest member. */
const struct claim *resume_lead(const struct cluster *cluster, const struct grant *grant)
{
    struct pointers unit = resume_unit(cluster, grant);
    const struct assignment *lead = NULL;

    vec_foreach(member, &unit) {
        const struct assignment *part = ((const struct grant *)*member)->parts.items;

        if (!lead || part->own_priority < lead->own_priority ||
            (part->own_priority == lead->own_priority && strcmp(part->grant, lead->grant) < 0))
            lead = part;
    }
    vec_done(&unit);
    return lead ? cluster_claim_of(cluster, lead) : NULL;
}

/* Why the grant's cards are not to be had, whatever their room; or NULL. A cordon is no such cause,
 * since this is not new work. */
static const char *closure_of(const struct grant *grant)
{
    if (ouster_of(grant).cause != OUSTER_NONE)
        return ouster_of(grant).text;
    vec_foreach(part, &grant->parts) {
        vec_foreach(allocation, &part->allocations) {
            const struct card *card = host_card(grant->host, allocation->gpu);

            if (!card || card_closure(grant->host, card) == VERDICT_UNHEALTHY)
                return "its GPU is unhealthy";
            if (card->setting.step != SWITCH_NONE)
                return "its GPU is changing its mode";
        }
    }
    return NULL;
}

/* It may always have an empty card that can carry it, or an edit of the pool could strand it. */
static bool lacks_card(const struct plan *plan, const struct card *card, struct buffer *why)
{
    struct booking others = card_booked_without(plan->host, card, plan->replaces, VIEW_NOW);
    struct booking total = ledger_booking(&plan->parts, card->gpu->uuid);

    if (!total.virtual ||
        (!others.virtual && !others.physical &&
         booking_fit(&total, card->gpu, MAX_COMPUTE_PERCENT, MAX_MEMORY_PERCENT) == CARD_FITS))
        return false;
    booking_add(&total, &others, 1);
    if (others.physical)
        buffer_printf(why, "its card %s is taken whole", card->gpu->uuid);
    else if (card_carries(plan->host, card->gpu, &total, MODE_VIRTUAL) == VERDICT_TOO_MANY_CLAIMS)
        buffer_printf(why, "its card %s is at the pool's maxClaimsPerGPU", card->gpu->uuid);
    else
        return growth_check_card(plan->replaces, &plan->parts, card, why) != REASON_NONE;
    return true;
}

/* What the agent holds in host RAM includes this grant's own memory, which is about to leave it.
 * And a budget that has since become too small for the grant alone does not strand it. */
static bool lacks_host_memory(const struct plan *plan, struct buffer *why)
{
    const struct host *host = plan->host;
    struct spill spill = hostmem_spill(host, &plan->parts, plan->replaces, VIEW_NOW);

    spill.room_mib +=
        smaller(host->gpunode->inventory.host_held_mib, quota_usage(NULL, &plan->parts).memory_mib);
    if (spill_fits(spill) || !spill_fits(hostmem_spill_alone(host, &plan->parts)))
        return false;
    spill_describe(spill, why);
    return true;
}

static bool lacks_room(const struct plan *plan, struct buffer *why)
{
    vec_foreach(card, &plan->host->cards) {
        if (!lacks_card(plan, card, why))
            continue;
        if (card->holds)
            buffer_printf(why, ", counting what is held for a claim ahead of it");
        return true;
    }
    return lacks_host_memory(plan, why);
}

/* Each member sees those before it. Room is asked about first, since only that earns a hold. */
static enum reason check_all(struct cluster *cluster, const struct plans *plans, struct buffer *why)
{
    auto_whatif struct whatif whatif = {.cluster = cluster};
    auto_buffer struct buffer of_quota = {0};
    enum reason reason = REASON_NONE;

    vec_foreach(plan, plans) {
        const char *closure = closure_of(plan->replaces);

        if (closure)
            buffer_printf(why, "%s", closure);
        if (closure || lacks_room(plan, why))
            return REASON_WAITING_FOR_CAPACITY;
        if (reason == REASON_NONE)
            reason = growth_check_quota(cluster, plan->replaces, &plan->parts, &of_quota);
        whatif_enter(&whatif, plan, ASSIGNMENT_BOUND, NULL);
    }
    buffer_printf(why, "%s", buffer_text(&of_quota));
    return reason;
}

static bool is_worth_holding(const struct cluster *cluster, const struct plan *plan)
{
    const struct host *host = plan->host;
    struct excess excess;

    if (!host->pool || closure_of(plan->replaces) ||
        !quota_admits(cluster, &plan->parts, plan->replaces, VIEW_NOW, true, &excess))
        return false;
    vec_foreach(card, &host->cards) {
        struct booking own = ledger_booking(&plan->parts, card->gpu->uuid), load = own;

        if (!own.virtual)
            continue;
        rank_add_protected(cluster, plan->parts.items->namespace, host, card->gpu, &load);
        if (load.memory_mib > own.memory_mib &&
            card_carries(host, card->gpu, &load, MODE_VIRTUAL) != VERDICT_FITS)
            return false;
    }
    return true;
}

/* Takes the plans if it holds them. */
static void hold(const struct cluster *cluster, struct plans *plans, struct decision *decision)
{
    vec_foreach(plan, plans)
        if (!is_worth_holding(cluster, plan))
            return;
    vec_foreach(plan, plans)
        plan->replaces = NULL; /* a hold outlives edits of the books */
    decision->hold = *plans;
    *plans = (struct plans){0};
}

/* It counts as bound from now, for minRuntime and for its place under a guarantee. */
static struct plan bound_again(struct grant *grant, int64_t now_ms)
{
    struct plan plan = {.host = grant->host, .parts = grant_copy_parts(grant), .replaces = grant};

    vec_foreach(part, &plan.parts) {
        part->state = ASSIGNMENT_BOUND;
        part->suspend_generation = 0;
        part->bound_ms = now_ms;
    }
    return plan;
}

void resume(struct cluster *cluster, const struct grant *grant, int64_t now_ms,
            struct decision *decision)
{
    struct pointers unit = resume_unit(cluster, grant);
    auto_cleanup(plans_done) struct plans plans = {0};
    auto_buffer struct buffer why = {0};
    struct plan wait = {0};

    vec_foreach(member, &unit)
        *vec_add(&plans) = bound_again(*member, now_ms);
    vec_done(&unit);

    enum reason reason = check_all(cluster, &plans, &why);
    if (reason == REASON_NONE) {
        vec_foreach(plan, &plans)
            decision_take(decision, plan);
        return;
    }
    plan_wait(&wait, reason, "waits to resume%s %s",
              plans.count > 1 ? " with its gang; for one member," : ";", buffer_text(&why));
    decision_take(decision, &wait);
    if (reason == REASON_WAITING_FOR_CAPACITY)
        hold(cluster, &plans, decision);
}

void resume_tell(struct cluster *cluster, const struct decision *decision)
{
    vec_foreach(plan, &decision->plans)
        vec_foreach(part, &plan->parts)
            if (plan->replaces && grant_is_suspended(plan->replaces) &&
                part->state == ASSIGNMENT_BOUND)
                cluster_notify(cluster, part, "Resumed", "resumed on the same GPUs of node %s",
                               plan->host->name);
}
