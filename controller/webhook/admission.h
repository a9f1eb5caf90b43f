/* What to do with a pod, or with a workload that has a pod template. No I/O: where the verdict
 * depends on another object, it asks, and the caller tries again with the answer. */
#pragma once

#include "lib/dialect/dialect.h"

struct admission_settings {
    struct dialect_settings dialects;
    struct strings keep_schedulers, dra_schedulers; /* borrowed; as in struct webhook_config */
};

/* Of a ResourceQuota. */
struct resource_quota {
    char *namespace, *name;
    struct strings resources; /* those whose requests or limits it bounds */
};

enum presence {
    PRESENCE_UNKNOWN,
    PRESENCE_ABSENT,
    PRESENCE_PRESENT
};

struct admission_facts {
    const char *handle;                /* a name that has never been used */
    const struct map *resource_quotas; /* of all namespaces */

    /* The answers to questions. */
    enum presence gpu_quota, claim;
    enum gpu_mode claim_mode;
};

enum outcome {
    OUTCOME_ADMIT,
    OUTCOME_REFUSE,
    OUTCOME_ASK_CLAIM,     /* does this claim exist, and in which mode? */
    OUTCOME_ASK_GPU_QUOTA, /* has this namespace any GPUQuota? */
};

struct verdict {
    enum outcome outcome;
    json_t *object;          /* as it should be admitted */
    struct strings warnings; /* no two alike */
    struct error refusal;
    char *namespace, *claim; /* that a question is about */
};

/* Takes the `request` of an AdmissionReview, whatever it holds. */
struct verdict admission_decide(const json_t *request, const struct admission_settings *settings,
                                const struct admission_facts *facts);
void verdict_done(struct verdict *verdict);
