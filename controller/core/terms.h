/* The terms on which a card's memory is sold, and what a claim's amounts come to under them. */
#pragma once

#include "lib/api/gpunode.h"
#include "lib/api/policy.h"

struct terms {
    int64_t memory_percent;
    int64_t request_percent;   /* 100 on a card that cannot spill */
    int64_t least_request_mib; /* by default */
    bool pool_spills;
    bool can_spill; /* the pool does, and the card can */
};

/* The pool may be NULL. */
struct terms terms_of(const struct pool *pool, const struct gpu *gpu);

/* What a claim that binds now gets of a card of this size. */
struct portion terms_resolve(const struct terms *terms, const struct claim_spec *spec,
                             int64_t card_mib);

/* The same for an edit of a claim that has `had`. It keeps the terms on which it bound, and so
 * never begins to spill. */
struct portion terms_resolve_edit(const struct portion *had, const struct claim_spec *spec,
                                  const struct gpu *gpu);

/* What the limits on a card with this much may add up to. */
static inline int64_t sold_mib(int64_t card_mib, int64_t memory_percent)
{
    return memory_percent == 100 ? card_mib : card_mib * memory_percent / 100;
}
