#include "controller/core/resize.h"

#include <inttypes.h>

#include "controller/core/books.h"
#include "controller/core/cardfit.h"
#include "controller/core/explain.h"
#include "controller/core/place.h"

/* On a card that is missing, nothing can be resolved, and so nothing changes. */
static struct portion wanted_on(const struct host *host, const struct allocation *allocation,
                                const struct claim_spec *spec)
{
    const struct card *card = host_card(host, allocation->gpu);

    if (!card || gpu_usable_mib(card->gpu) == 0)
        return allocation->portion;
    return claim_spec_resolve(spec, gpu_usable_mib(card->gpu));
}

struct difference {
    bool kind; /* the mode or the elasticity, which a running process cannot follow */
    bool count, amounts;
};

static struct difference compare(const struct grant *grant, const struct claim *claim)
{
    const struct assignment *part = grant_part(grant, claim->meta.uid);
    struct difference difference = {
        .kind = part->mode != claim_spec_mode(&claim->spec),
        .count = (int64_t)part->allocations.count != claim_spec_count(&claim->spec),
    };

    vec_foreach(allocation, &part->allocations) {
        struct portion wanted = wanted_on(grant->host, allocation, &claim->spec);

        difference.kind |= portion_is_elastic(&wanted) != portion_is_elastic(&allocation->portion);
        difference.amounts |= !portion_equal(&wanted, &allocation->portion);
    }
    return difference;
}

bool resize_is_due(const struct grant *grant, const struct claim *claim)
{
    struct difference difference = compare(grant, claim);

    return claim->invalid || difference.kind || difference.count || difference.amounts;
}

/* Memory that running processes may still use stays booked until the agent says it is free. */
static void set_amounts(struct assignment *part, const struct host *host,
                        const struct claim_spec *spec)
{
    bool watched = part->holders.count && part->mode == MODE_VIRTUAL;

    vec_foreach(allocation, &part->allocations) {
        int64_t booked_mib =
            allocation->held_mib ? allocation->held_mib : allocation->portion.memory_limit_mib;

        allocation->portion = wanted_on(host, allocation, spec);
        allocation->held_mib =
            watched && allocation->portion.memory_limit_mib < booked_mib ? booked_mib : 0;
    }
    part->shrunk_generation = 0;
}

/* Only what grows must fit. If it does not, says so in `why`. */
static enum reason check_card(const struct grant *grant, const struct assignments *parts,
                              const struct card *card, struct buffer *why)
{
    struct booking before = ledger_booking(&grant->parts, card->gpu->uuid);
    struct booking after = ledger_booking(parts, card->gpu->uuid);
    struct booking others = card_booked_without(grant->host, card, grant);
    int64_t room_mib = gpu_usable_mib(card->gpu) - others.memory_mib;

    if (after.memory_mib > before.memory_mib && after.memory_mib > room_mib)
        buffer_printf(why, "its card has room for %" PRId64 " MiB", room_mib);
    else if (after.compute > before.compute && after.compute > 100 - others.compute)
        buffer_printf(why, "its card has room for %" PRId64 "%% compute", 100 - others.compute);
    else
        return REASON_NONE;
    return booking_fit(&after, card->gpu) == CARD_FITS ? REASON_WAITING_FOR_CAPACITY
                                                       : REASON_NO_MATCHING_GPU;
}

static enum reason check_growth(const struct cluster *cluster, const struct grant *grant,
                                const struct assignments *parts, struct buffer *why)
{
    struct excess excess;

    bool ever = quota_admits(cluster, parts, grant, true, &excess);
    if (!ever || !quota_admits(cluster, parts, grant, false, &excess)) {
        excess_describe(&excess, why);
        return ever ? REASON_WAITING_FOR_QUOTA : REASON_EXCEEDS_QUOTA;
    }
    vec_foreach(card, &grant->host->cards) {
        enum reason reason = check_card(grant, parts, card, why);
        if (reason != REASON_NONE)
            return reason;
    }
    return REASON_NONE;
}

static void resize_in_place(const struct cluster *cluster, struct grant *grant,
                            const struct claim *claim, struct plan *plan)
{
    auto_buffer struct buffer wanted = {0}, why = {0};

    plan->parts = grant_copy_parts(grant);
    vec_foreach(part, &plan->parts)
        if (text_equal(part->claim_uid, claim->meta.uid))
            set_amounts(part, grant->host, &claim->spec);

    enum reason reason = check_growth(cluster, grant, &plan->parts, &why);
    if (reason == REASON_NONE) {
        plan->host = grant->host;
        plan->replaces = grant;
        return;
    }
    describe_spec(&claim->spec, &wanted);
    plan_wait(plan, reason, "needs %s; %s", buffer_text(&wanted), buffer_text(&why));
}

void resize(const struct cluster *cluster, struct grant *grant, const struct claim *claim,
            int64_t now_ms, struct plan *plan)
{
    struct difference difference = compare(grant, claim);
    bool idle = !claim->container && !grant_has_holders(grant);

    if (claim->invalid) {
        plan_wait(plan, REASON_INVALID_SPEC, "%s", claim->invalid);
        return;
    }
    if (difference.amounts && !difference.kind && !(idle && difference.count))
        resize_in_place(cluster, grant, claim, plan);
    else if (!idle)
        plan_wait(plan, REASON_WAITING_FOR_PODS,
                  "a change of mode, count or elasticity applies once no pod runs on the claim");

    if (idle && !plan->host) {
        struct need need = {claim, STAGE_ALWAYS};

        plan_done(plan);
        place(cluster, &(struct demand){.needs = {&need, 1}, .replaces = grant}, now_ms, plan);
    }
}
