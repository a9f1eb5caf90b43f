#include "controller/core/growth.h"

#include <inttypes.h>

#include "controller/core/cardfit.h"
#include "controller/core/hostmem.h"
#include "lib/api/extremes.h"

enum reason growth_check_card(const struct grant *grant, const struct assignments *parts,
                              const struct card *card, struct buffer *why)
{
    struct booking before = ledger_booking(&grant->parts, card->gpu->uuid);
    struct booking after = ledger_booking(parts, card->gpu->uuid);
    struct booking others = card_booked_without(grant->host, card, grant, VIEW_NOW);
    struct booking room = card_room(grant->host, card->gpu, &others);
    bool lacks_limit = after.memory_mib > larger(before.memory_mib, room.memory_mib);
    int64_t usable_mib = gpu_usable_mib(card->gpu);

    if (lacks_limit && !host_oversells(grant->host))
        buffer_printf(why, "its card has room for %" PRId64 " MiB", larger(room.memory_mib, 0));
    else if (after.firm_mib > larger(before.firm_mib, room.firm_mib))
        buffer_printf(why, "its card has room for a request of %" PRId64 " MiB, not %" PRId64,
                      larger(room.firm_mib, 0), after.firm_mib);
    else if (lacks_limit)
        buffer_printf(
            why, "its card has room for a limit of %" PRId64 " MiB at the pool's memoryPercent",
            larger(room.memory_mib, 0));
    else if (after.compute > larger(before.compute, room.compute))
        buffer_printf(why, "its card has room for %" PRId64 "%% compute", larger(room.compute, 0));
    else
        return REASON_NONE;
    return after.firm_mib <= usable_mib && after.compute <= 100 &&
                   after.memory_mib <= sold_mib(usable_mib, host_memory_percent(grant->host))
               ? REASON_WAITING_FOR_CAPACITY
               : REASON_NO_MATCHING_GPU;
}

static enum reason check_host(const struct grant *grant, const struct assignments *parts,
                              struct buffer *why)
{
    if (hostmem_admits(grant->host, parts, grant, VIEW_NOW))
        return REASON_NONE;
    spill_describe(hostmem_spill(grant->host, parts, grant, VIEW_NOW), why);
    return spill_fits(hostmem_spill_alone(grant->host, parts)) ? REASON_WAITING_FOR_CAPACITY
                                                               : REASON_NO_MATCHING_GPU;
}

enum reason growth_check_quota(const struct cluster *cluster, const struct grant *grant,
                               const struct assignments *parts, struct buffer *why)
{
    struct excess excess;
    bool ever = quota_admits(cluster, parts, grant, VIEW_NOW, true, &excess);

    if (ever && quota_admits(cluster, parts, grant, VIEW_NOW, false, &excess))
        return REASON_NONE;
    excess_describe(&excess, why);
    return ever ? REASON_WAITING_FOR_QUOTA : REASON_EXCEEDS_QUOTA;
}

enum reason growth_check_legs(const struct plans *plans, struct buffer *why)
{
    struct excess excess;
    bool ever = quota_admits_together(plans, true, &excess);

    if (ever && quota_admits_together(plans, false, &excess))
        return REASON_NONE;
    excess_describe(&excess, why);
    return ever ? REASON_WAITING_FOR_QUOTA : REASON_EXCEEDS_QUOTA;
}

enum {
    MORE_MEMORY = 1,
    MORE_COMPUTE = 2
};

/* Of what `parts` have more than `others` on some card. Both have the same cards. */
static int surplus(const struct assignments *parts, const struct assignments *others)
{
    int more = 0;

    for (size_t i = 0; i < parts->count; i++) {
        vec_foreach(allocation, &parts->items[i].allocations) {
            const struct portion *own = &allocation->portion;
            const struct portion *other =
                &assignment_find(&others->items[i], allocation->gpu)->portion;

            more |= own->memory_limit_mib > other->memory_limit_mib ? MORE_MEMORY : 0;
            more |= own->compute_request > other->compute_request ? MORE_COMPUTE : 0;
        }
    }
    return more;
}

static struct plan *find_giver(const struct plans *plans)
{
    vec_foreach(giver, plans)
        vec_foreach(taker, plans)
            if (giver != taker && (surplus(&giver->replaces->parts, &giver->parts) &
                                   surplus(&taker->parts, &taker->replaces->parts)))
                return giver;
    return NULL;
}

void growth_put_giver_ahead(struct plans *plans)
{
    const struct plan *giver = find_giver(plans);

    if (!giver || !giver->replaces->tenant->accounts.count)
        return;
    vec_foreach(plan, plans)
        if (plan != giver)
            plan_done(plan);
    plans->items[0] = *giver;
    plans->count = 1;
}

enum reason growth_check(const struct cluster *cluster, const struct grant *grant,
                         const struct assignments *parts, struct buffer *why)
{
    enum reason reason = growth_check_quota(cluster, grant, parts, why);

    for (size_t i = 0; i < grant->host->cards.count && reason == REASON_NONE; i++)
        reason = growth_check_card(grant, parts, &grant->host->cards.items[i], why);
    return reason != REASON_NONE ? reason : check_host(grant, parts, why);
}
