/* What administrators write: GPUPool and GPUQuota. */
#pragma once

#include "lib/api/claim.h"
#include "lib/api/labels.h"

#define POOL_DEFAULT_MAX_CLAIMS 100

struct pool {
    struct meta meta;
    struct selector nodes, namespaces;
    enum gpu_mode mode; /* MODE_UNSET is Auto */
    bool spread;
    int64_t max_claims_per_gpu;

    struct conditions conditions;
    uint64_t status_digest;
};

void pool_free(struct pool *pool);

#define QUOTA_UNLIMITED INT64_MAX

/* What a quota counts. */
struct usage {
    int64_t memory_mib, compute, claims;
};

struct quota {
    struct meta meta;
    char *pool;            /* NULL: all */
    struct strings models; /* empty: all */
    struct usage max;
    char *invalid; /* why a maximum cannot be read, and so counts as 0; or NULL */

    struct conditions conditions;
    uint64_t status_digest;
};

void quota_free(struct quota *quota);
