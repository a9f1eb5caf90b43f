#include "lib/api/names.h"
#include "lib/base/quantity.h"
#include "lib/dialect/source.h"

static const struct dialect *const dialects[] = {
    &dialect_native, &dialect_alibaba, &dialect_huawei, &dialect_tencent, &dialect_nvidia,
};

static const struct dialect *dialect_of(const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(dialects); i++)
        for (const char *const *own = dialects[i]->resources; *own; own++)
            if (text_equal(*own, key))
                return dialects[i];
    return NULL;
}

bool dialect_is_vendor(const struct dialect *dialect)
{
    return dialect && dialect != &dialect_native;
}

static bool is_amount(const char *text, int64_t milli)
{
    int64_t parsed;

    return quantity_parse_milli(text, &parsed) == 0 && parsed == milli;
}

/* Kubernetes has this rule too, but never sees the keys that are stripped from a pod. */
static int check_limit(const json_t *resources, const char *key, struct error *err)
{
    const char *limit = source_text(json_at(resources, "limits"), key);
    const char *request = source_text(json_at(resources, "requests"), key);
    int64_t milli;

    if (!limit)
        return error_set(err, EINVAL, "%s must be a quantity under resources.limits", key);
    if (request && !text_equal(request, limit) &&
        (quantity_parse_milli(limit, &milli) < 0 || !is_amount(request, milli)))
        return error_set(err, EINVAL,
                         "%s: the request must equal the limit; a lower one goes under requests in "
                         "the annotation " ANNOTATION_SPEC,
                         key);
    return 0;
}

static int note_key(const json_t *resources, const char *key, const char *value,
                    const struct dialect_settings *settings, struct translation *out,
                    struct error *err)
{
    const struct dialect *dialect = dialect_of(key);

    if (!dialect && text_starts_with(key, GPUPOOL_DRIVER "/"))
        return error_set(err, EINVAL,
                         "unknown resource %.100s: there are " RESOURCE_MEMORY ", " RESOURCE_COMPUTE
                         " and " RESOURCE_GPU,
                         key);
    if (!dialect)
        return settings->vendors ? untranslated_check_resource(key, is_amount(value, 0), err) : 0;

    /* Charts commonly write a vendor's key with 0 for "no GPU". */
    if ((dialect_is_vendor(dialect) && is_amount(value, 0)) || strings_contain(&out->keys, key))
        return 0;
    if (out->dialect && out->dialect != dialect)
        return error_set(err, EINVAL, "%s (%s) and %s (%s) are two ways to ask for GPUs; use one",
                         out->keys.items[0], out->dialect->name, key, dialect->name);
    if (dialect_is_vendor(dialect) && !settings->vendors)
        return error_set(err, EINVAL,
                         "%s is not translated in this namespace, and cannot be mixed with "
                         "gpupool's requests; remove it, or label the namespace "
                         "gpupool.io/translate=enabled",
                         key);
    out->dialect = dialect;
    strings_add(&out->keys, key);
    return check_limit(resources, key, err);
}

int dialect_translate(const json_t *resources, const json_t *metadata,
                      const struct dialect_settings *settings, struct translation *ret,
                      struct error *err)
{
    json_t *lists[] = {json_at(resources, "limits"), json_at(resources, "requests")};
    const struct source source = {lists[0], json_at(metadata, "labels"),
                                  json_at(metadata, "annotations"), settings};

    *ret = (struct translation){.spec = CLAIM_SPEC_EMPTY};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        const char *key;
        json_t *value;

        json_object_foreach(lists[i], key, value)
            if (note_key(resources, key, json_string_value(value), settings, ret, err) < 0)
                return -err->code;
    }
    return ret->dialect ? ret->dialect->translate(&source, ret, err) : 0;
}

void translation_done(struct translation *translation)
{
    claim_spec_done(&translation->spec);
    strings_done(&translation->keys);
    strings_done(&translation->warnings);
}

static void warn_of_keys(const json_t *map, const char *kind, const char *const *keys,
                         const struct dialect *dialect, struct strings *warnings)
{
    for (; *keys; keys++)
        if (json_object_get(map, *keys))
            *vec_add(warnings) = xasprintf("%s %s has no effect, since no container asks for %s",
                                           kind, *keys, dialect->resources[0]);
}

void dialect_warn_of_unused(const json_t *metadata, const struct pointers *used,
                            struct strings *warnings)
{
    for (size_t i = 0; i < ARRAY_SIZE(dialects); i++) {
        const struct dialect *dialect = dialects[i];
        bool in_use = false;

        vec_foreach(item, used)
            in_use |= *item == dialect;
        if (in_use)
            continue;
        warn_of_keys(json_at(metadata, "labels"), "label", dialect->labels, dialect, warnings);
        warn_of_keys(json_at(metadata, "annotations"), "annotation", dialect->annotations, dialect,
                     warnings);
    }
}
