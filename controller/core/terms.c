#include "controller/core/terms.h"

#include "lib/api/extremes.h"

#define USUAL_LEAST_REQUEST_MIB 512

/* A default request must hold a CUDA context, which cannot leave the card. That takes up to 4 MiB
 * for each multiprocessor, and needs some room beside it for kernels. */
static int64_t least_default_request_mib(const struct gpu *gpu)
{
    return gpu->multiprocessors <= 108 ? USUAL_LEAST_REQUEST_MIB : 2 * USUAL_LEAST_REQUEST_MIB;
}

struct terms terms_of(const struct pool *pool, const struct gpu *gpu)
{
    if (!pool || !pool->spills)
        return (struct terms){.memory_percent = 100, .request_percent = 100};
    return (struct terms){
        .memory_percent = pool->memory_percent,
        .request_percent = gpu->can_spill ? pool->request_percent : 100,
        .least_request_mib = least_default_request_mib(gpu),
        .pool_spills = true,
        .can_spill = gpu->can_spill,
    };
}

static bool takes_default_request(const struct claim_spec *spec)
{
    return !spec->requests.memory.mib && !spec->requests.memory.share_ppm &&
           claim_spec_mode(spec) == MODE_VIRTUAL;
}

static int64_t default_request_mib(int64_t limit_mib, int64_t percent, int64_t least_mib)
{
    return larger(limit_mib * percent / 100, smaller(limit_mib, least_mib));
}

struct portion terms_resolve(const struct terms *terms, const struct claim_spec *spec,
                             int64_t card_mib)
{
    struct portion portion = claim_spec_resolve(spec, card_mib);

    if (!terms->pool_spills)
        return portion;
    if (takes_default_request(spec)) {
        portion.memory_request_mib = default_request_mib(
            portion.memory_limit_mib, terms->request_percent, terms->least_request_mib);
        portion.request_percent = portion_is_elastic(&portion) ? terms->request_percent : 0;
    }
    portion.spills = portion_is_elastic(&portion);
    return portion;
}

/* A claim may have bound with the usual floor on any card, and keeps it until its limit changes. */
static int64_t least_after_edit_mib(const struct portion *had, int64_t limit_mib,
                                    const struct gpu *gpu)
{
    bool keeps = limit_mib == had->memory_limit_mib &&
                 had->memory_request_mib ==
                     default_request_mib(limit_mib, had->request_percent, USUAL_LEAST_REQUEST_MIB);
    return keeps ? USUAL_LEAST_REQUEST_MIB : least_default_request_mib(gpu);
}

struct portion terms_resolve_edit(const struct portion *had, const struct claim_spec *spec,
                                  const struct gpu *gpu)
{
    struct portion portion = claim_spec_resolve(spec, gpu_usable_mib(gpu));
    bool by_default = had->request_percent && takes_default_request(spec);

    if (by_default)
        portion.memory_request_mib =
            default_request_mib(portion.memory_limit_mib, had->request_percent,
                                least_after_edit_mib(had, portion.memory_limit_mib, gpu));
    portion.spills = had->spills && (by_default || portion_is_elastic(&portion));
    portion.request_percent = portion.spills ? had->request_percent : 0;
    return portion;
}
