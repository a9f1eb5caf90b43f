/* gpupool's own resource keys. */
#include "lib/api/names.h"
#include "lib/base/quantity.h"
#include "lib/dialect/source.h"

static int read_memory(const char *text, int64_t *ret_mib, struct error *err)
{
    int64_t bytes;

    if (quantity_parse(text, &bytes) < 0 || bytes < 1 || bytes > CLAIM_MAX_MEMORY_MIB * MIB)
        return error_set(err, EINVAL, RESOURCE_MEMORY ": %.40s is not a size from 1Mi to %s", text,
                         quantity_from_mib(CLAIM_MAX_MEMORY_MIB).text);
    if (text_ends_with(text, "m") && bytes < MIB)
        return error_set(err, EINVAL,
                         RESOURCE_MEMORY ": %.40s is a fraction of a byte; write a size in Mi, or "
                                         "a share of the card in the annotation " ANNOTATION_SPEC,
                         text);

    /* We cannot tell a bare number by its spelling: the API server turns 4000 into 4k. */
    if (bytes < MIB)
        return error_set(err, EINVAL,
                         RESOURCE_MEMORY ": %.40s means bytes, and the least is 1Mi; write %" PRId64
                                         "Mi if you mean MiB",
                         text, bytes);
    *ret_mib = (bytes - 1) / MIB + 1;
    return 0;
}

static int read_positive(const struct source *source, const char *key, const char *unit,
                         int64_t max, int64_t *value, struct error *err)
{
    if (!source_text(source->limits, key))
        return 0;
    if (source_number(source, key, unit, max, value, err) < 0)
        return -err->code;
    if (*value == 0)
        return error_set(err, EINVAL, "%s: 0 is not from 1 to %" PRId64 "; leave the key out", key,
                         max);
    return 0;
}

static int translate(const struct source *source, struct translation *out, struct error *err)
{
    const char *memory = source_text(source->limits, RESOURCE_MEMORY);
    struct claim_spec *spec = &out->spec;

    if (memory && read_memory(memory, &spec->limits.memory.mib, err) < 0)
        return -err->code;
    if (read_positive(source, RESOURCE_COMPUTE, "percent", 100, &spec->limits.compute, err) < 0)
        return -err->code;
    return read_positive(source, RESOURCE_GPU, "cards", CLAIM_MAX_COUNT, &spec->count, err);
}

const struct dialect dialect_native = {
    .name = "gpupool",
    .resources = {RESOURCE_MEMORY, RESOURCE_COMPUTE, RESOURCE_GPU},
    .translate = translate,
};
