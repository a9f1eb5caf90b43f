/* What grants count for under GPUQuotas. */
#pragma once

#include "controller/core/cluster.h"

/* What one grant counts for: on each card, the peak of its stages. */
struct usage quota_usage(const struct quota *quota, const struct assignments *parts);

/* Adds `sign` (1 or -1) times a grant to the accounts of its namespace. */
void quota_charge(struct cluster *cluster, const struct assignments *parts, int sign);

struct account *quota_account(const struct cluster *cluster, const struct quota *quota);

/* Counts an account's use afresh, from every ledger. */
struct usage quota_recount(const struct cluster *cluster, const struct quota *quota);

enum dimension {
    DIMENSION_MEMORY,
    DIMENSION_COMPUTE,
    DIMENSION_CLAIMS,
    DIMENSION_COUNT
};

int64_t usage_get(const struct usage *usage, enum dimension dimension);

struct excess {
    const struct quota *quota;
    enum dimension dimension;
    int64_t used, wanted;
};

/* Whether every quota of its namespace admits `parts`, in place of `replaced` if that is given.
 * With `alone`, as if the namespace held nothing else. What does not grow is always admitted, so
 * that a namespace above a lowered maximum can shrink. Fills `ret` if not. */
bool quota_admits(const struct cluster *cluster, const struct assignments *parts,
                  const struct grant *replaced, bool alone, struct excess *ret);

/* Appends the figures. */
void excess_describe(const struct excess *excess, struct buffer *text);
