#include "lib/api/policy_json.h"

#include "lib/api/amount_json.h"
#include "lib/api/labels_json.h"
#include "lib/api/meta_json.h"
#include "lib/codec/digest.h"

#define QUOTA_MAX_MIB (INT64_C(1) << 40)
#define QUOTA_MAX_COMPUTE 999999999

struct pool *pool_from_json(const json_t *object)
{
    const json_t *spec = json_at(object, "spec");
    struct pool *pool = xnew(struct pool);

    meta_from_json(object, &pool->meta);
    selector_from_json(json_at(spec, "nodeSelector"), &pool->nodes);
    selector_from_json(json_at(spec, "namespaceSelector"), &pool->namespaces);
    pool->mode = gpu_mode_from_name(json_text_at(spec, "mode"));
    pool->spread = text_equal(json_text_at(spec, "placement"), "Spread");
    pool->max_claims_per_gpu = json_int_at(spec, "maxClaimsPerGPU", POOL_DEFAULT_MAX_CLAIMS);
    conditions_from_json(object, &pool->conditions);
    pool->status_digest = digest_json(json_at(object, "status"));
    return pool;
}

static int read_max(const json_t *json, struct usage *max, struct error *err)
{
    const json_t *memory = json_at(json, "memory"), *compute = json_at(json, "compute");

    *max = (struct usage){QUOTA_UNLIMITED, QUOTA_UNLIMITED,
                          json_int_at(json, "claims", QUOTA_UNLIMITED)};
    if (memory && amount_size_from_json(memory, QUOTA_MAX_MIB, &max->memory_mib, err) < 0)
        return error_wrap(err, "max.memory");
    if (compute && amount_percent_from_json(compute, 0, QUOTA_MAX_COMPUTE, &max->compute, err) < 0)
        return error_wrap(err, "max.compute");
    return 0;
}

struct quota *quota_from_json(const json_t *object)
{
    struct quota *quota = xnew(struct quota);
    struct error err;

    meta_from_json(object, &quota->meta);
    quota->pool = json_dup_at(object, "spec.pool");
    json_strings_at(object, "spec.models", &quota->models);
    if (read_max(json_at(object, "spec.max"), &quota->max, &err) < 0) {
        quota->max = (struct usage){0};
        quota->invalid = xstrdup(err.message);
    }
    conditions_from_json(object, &quota->conditions);
    quota->status_digest = digest_json(json_at(object, "status"));
    return quota;
}
