#include "controller/core/cardfit.h"

#include "controller/core/hostmem.h"

/* Compares dotted numbers; what is missing counts as 0. */
static bool version_at_least(const char *have, const char *want)
{
    if (!want)
        return true;
    for (have = have ? have : ""; *want;) {
        char *have_end, *want_end;
        unsigned long long ours = strtoull(have, &have_end, 10);
        unsigned long long theirs = strtoull(want, &want_end, 10);

        if (ours != theirs || want_end == want)
            return ours >= theirs;
        have = have_end + (*have_end == '.');
        want = want_end + (*want_end == '.');
    }
    return true;
}

static bool is_selected(const struct gpu_selector *selector, const struct host *host,
                        const struct gpu *gpu)
{
    return (!selector->uuids.count || strings_contain(&selector->uuids, gpu->uuid)) &&
           !strings_contain(&selector->exclude_uuids, gpu->uuid) &&
           gpu->multiprocessors >= selector->min_multiprocessors &&
           version_at_least(gpu->compute_capability, selector->min_compute_capability) &&
           version_at_least(host->gpunode->inventory.driver_version, selector->min_driver_version);
}

int64_t card_least_spill_mib(const struct gpu *gpu, const struct claim_spec *spec)
{
    int64_t usable_mib = gpu_usable_mib(gpu);
    int64_t beyond_mib = claim_spec_resolve(spec, usable_mib).memory_limit_mib - usable_mib;
    int64_t cards = spec->selector.mixed_models ? 1 : claim_spec_count(spec);

    return beyond_mib > 0 ? cards * beyond_mib : 0;
}

static enum verdict check_size(const struct host *host, const struct gpu *gpu,
                               const struct claim_spec *spec)
{
    struct portion portion = card_portion(host, gpu, spec);
    int64_t usable_mib = gpu_usable_mib(gpu);

    if (gpu->memory_mib < spec->selector.min_memory_mib || portion_firm_mib(&portion) > usable_mib)
        return VERDICT_TOO_SMALL;
    if (!portion.spills)
        return VERDICT_FITS;
    if (!gpu->can_spill)
        return VERDICT_CANNOT_SPILL;
    if (portion.memory_limit_mib > sold_mib(usable_mib, host_memory_percent(host)))
        return VERDICT_TOO_SMALL_FOR_LIMIT;
    if (portion.memory_limit_mib > usable_mib &&
        card_least_spill_mib(gpu, spec) > hostmem_budget_mib(host))
        return VERDICT_HOST_TOO_SMALL;
    return VERDICT_FITS;
}

enum verdict card_suits(const struct host *host, const struct gpu *gpu,
                        const struct claim_spec *spec)
{
    const struct gpu_selector *selector = &spec->selector;
    const struct card *card = &host->cards.items[gpu - host->gpunode->inventory.gpus.items];

    if (spec->pool && !text_equal(spec->pool, host->pool->meta.name))
        return VERDICT_OTHER_POOL;
    if (card->setting.kept_for != MODE_UNSET && card->setting.kept_for != claim_spec_mode(spec))
        return VERDICT_OTHER_MODE;
    if (!gpu_model_is_selected(selector, gpu->model))
        return VERDICT_OTHER_MODEL;
    if (!is_selected(selector, host, gpu))
        return VERDICT_NOT_SELECTED;
    return gpu_usable_mib(gpu) == 0 ? VERDICT_UNHEALTHY : check_size(host, gpu, spec);
}

enum verdict card_carries(const struct host *host, const struct gpu *gpu,
                          const struct booking *total, enum gpu_mode mode)
{
    switch (booking_fit(total, gpu, host_compute_percent(host), host_memory_percent(host))) {
    case CARD_MODE_CONFLICT:
        return mode == MODE_PHYSICAL && total->virtual ? VERDICT_SLICED : VERDICT_TAKEN_WHOLE;
    case CARD_NO_MEMORY:
        return total->physical && gpu->outsider_mib ? VERDICT_OUTSIDERS : VERDICT_NO_MEMORY;
    case CARD_NO_COMPUTE:
        return VERDICT_NO_COMPUTE;
    case CARD_FITS:
        break;
    }
    return host->pool && total->virtual > host->pool->max_claims_per_gpu ? VERDICT_TOO_MANY_CLAIMS
                                                                         : VERDICT_FITS;
}

enum verdict card_could_carry(const struct host *host, const struct gpu *gpu,
                              const struct booking *total, enum gpu_mode mode)
{
    struct gpu alone = *gpu;

    alone.outsider_mib = 0;
    return card_carries(host, &alone, total, mode);
}

bool card_is_plainly_full(const struct host *host, const struct card *card,
                          const struct claim_spec *spec)
{
    int64_t least_mib = spec->limits.memory.mib ? spec->limits.memory.mib : 1;

    return card->planned.memory_mib + least_mib >
               sold_mib(card->gpu->memory_mib, host_memory_percent(host)) ||
           card->planned.firm_mib >= card->gpu->memory_mib;
}

enum verdict card_closure(const struct host *host, const struct card *card)
{
    if (card->gpu->problem || host->agent_is_down || inventory_problem(&host->gpunode->inventory))
        return VERDICT_UNHEALTHY;
    if (card->setting.state == CARD_DRAINING)
        return card->booked.physical || card->booked.virtual ? VERDICT_DRAINING : VERDICT_DRAINED;
    if (card->setting.state != CARD_ACTIVE)
        return VERDICT_CORDONED;
    return card->setting.step == SWITCH_NONE ? VERDICT_FITS : VERDICT_SWITCHING;
}

bool card_is_open(const struct host *host, const struct card *card)
{
    return card_closure(host, card) == VERDICT_FITS;
}

struct booking card_booked_without(const struct host *host, const struct card *card,
                                   const struct grant *grant, enum view view)
{
    struct booking booked = card->booked, planned = card->planned;

    if (grant && grant->host == host) {
        struct booking own = ledger_booking(&grant->parts, card->gpu->uuid);
        struct booking own_plan = grant_plan(grant, card->gpu->uuid);

        booking_add(&booked, &own, -1);
        booking_add(&planned, &own_plan, -1);
    }
    if (view == VIEW_NOW)
        booking_raise(&planned, &booked);
    return planned;
}

struct booking card_room(const struct host *host, const struct gpu *gpu,
                         const struct booking *others)
{
    int64_t sellable_mib = gpu_sellable_mib(gpu);

    return (struct booking){
        .memory_mib = sold_mib(sellable_mib, host_memory_percent(host)) - others->memory_mib,
        .firm_mib = sellable_mib - others->firm_mib,
        .compute = host_compute_percent(host) - others->compute,
    };
}

struct portion card_portion(const struct host *host, const struct gpu *gpu,
                            const struct claim_spec *spec)
{
    if (!host->pool || !host->pool->spills) /* by far the commonest */
        return claim_spec_resolve(spec, gpu_usable_mib(gpu));

    struct terms terms = terms_of(host->pool, gpu);
    return terms_resolve(&terms, spec, gpu_usable_mib(gpu));
}

struct booking card_want(const struct host *host, const struct gpu *gpu,
                         const struct claim_spec *spec)
{
    struct portion portion = card_portion(host, gpu, spec);
    bool physical = claim_spec_mode(spec) == MODE_PHYSICAL;

    return (struct booking){portion.memory_limit_mib, portion.compute_request, physical, !physical,
                            portion_firm_mib(&portion)};
}
