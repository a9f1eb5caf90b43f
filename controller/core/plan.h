/* The outcome of a decision: a grant to enter into the books, or the reason to wait. */
#pragma once

#include "controller/core/cluster.h"

enum reason {
    REASON_NONE,
    /* Not yet. */
    REASON_WAITING_FOR_CAPACITY,
    REASON_WAITING_FOR_QUOTA,
    REASON_WAITING_FOR_PODS,
    REASON_WRITE_FAILED,
    /* Not until something is changed. */
    REASON_NO_MATCHING_GPU,
    REASON_NO_MATCHING_NODE,
    REASON_EXCEEDS_QUOTA,
    REASON_POOL_NOT_FOUND,
    REASON_CLAIM_NOT_FOUND,
    REASON_INVALID_SPEC,
};

const char *reason_name(enum reason reason);

struct wait {
    enum reason reason;
    char *message; /* has the figures, and names no other tenant's objects */
    bool on_pods;  /* another pod's coming or going may end it */
};

struct plan {
    struct host *host; /* NULL if there is nothing to enter */
    struct assignments parts;
    struct grant *replaces;
    struct wait wait;
};

void plan_wait(struct plan *plan, enum reason reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Marks the parts as one new grant. */
void plan_stamp(struct plan *plan, const struct cluster *cluster, int64_t priority, int64_t now_ms);

/* Lets the pod use the parts. */
void plan_add_holder(struct plan *plan, const struct pod *pod);

void plan_done(struct plan *plan);
