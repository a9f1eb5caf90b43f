/* Tencent GPU Manager. Compute counts hundredths of a card: part of one, or several whole. */
#include "lib/dialect/source.h"

#define COMPUTE "tencent.com/vcuda-core"
#define MEMORY "tencent.com/vcuda-memory"
#define CEILING "tencent.com/vcuda-core-limit"
#define BLOCK_MIB 256

static int whole_cards(const struct source *source, int64_t compute, int64_t blocks,
                       struct translation *out, struct error *err)
{
    if (compute % 100 != 0)
        return error_set(err, EINVAL,
                         COMPUTE " is 1 to 99 percent of one card, or 100 for each whole card: "
                                 "in place of %" PRId64 " write %" PRId64 " or %" PRId64,
                         compute, compute / 100 * 100, compute / 100 * 100 + 100);
    if (blocks)
        strings_add(&out->warnings, MEMORY " is no cap on whole cards");
    if (source_text(source->annotations, CEILING))
        strings_add(&out->warnings, "annotation " CEILING " is no cap on whole cards");
    out->spec.mode = MODE_PHYSICAL;
    out->spec.count = compute / 100;
    return 0;
}

static int set_compute(const char *ceiling, int64_t compute, struct claim_spec *spec,
                       struct error *err)
{
    int64_t least = compute ? compute : 1, limit;

    if (!ceiling) {
        if (compute)
            spec->limits.compute = compute;
        return 0;
    }
    if (text_to_int(ceiling, &limit) < 0 || limit < least || limit > 100)
        return error_set(err, EINVAL,
                         "annotation " CEILING " is the ceiling above " COMPUTE
                         ": \"%.40s\" is not a whole number of percent from %" PRId64 " to 100",
                         ceiling, least);
    spec->requests.compute = compute;
    spec->limits.compute = limit;
    return 0;
}

static int translate(const struct source *source, struct translation *out, struct error *err)
{
    int64_t compute, blocks;

    if (source_number(source, COMPUTE, "percent", 100 * CLAIM_MAX_COUNT, &compute, err) < 0 ||
        source_blocks(source, MEMORY, BLOCK_MIB, &blocks, err) < 0)
        return -err->code;
    if (compute >= 100)
        return whole_cards(source, compute, blocks, out, err);
    if (!blocks)
        return source_needs_memory(COMPUTE, MEMORY, BLOCK_MIB, err);

    out->spec.limits.memory.mib = blocks * BLOCK_MIB;
    return set_compute(source_text(source->annotations, CEILING), compute, &out->spec, err);
}

const struct dialect dialect_tencent = {
    .name = "Tencent",
    .resources = {COMPUTE, MEMORY},
    .annotations = {CEILING},
    .translate = translate,
};
