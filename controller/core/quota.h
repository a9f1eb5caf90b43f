/* What grants count for under GPUQuotas. */
#pragma once

#include "controller/core/cluster.h"

/* What one grant's parts count for, with reservations and growth: on each card, the peak of its
 * stages. With no quota, all of them count. */
struct usage quota_usage(const struct quota *quota, const struct assignments *parts);

/* What a grant counts for as it is. NULL counts for nothing. */
struct usage quota_used_by(const struct quota *quota, const struct grant *grant);

void usage_add(struct usage *sum, struct usage other, int sign);
bool usage_within(const struct usage *usage, const struct usage *bound);

/* Adds `sign` (1 or -1) times a grant to the accounts of its namespace. */
void quota_charge(const struct grant *grant, int sign);

struct account *quota_account(const struct cluster *cluster, const struct quota *quota);

/* Counts an account's use afresh. */
void quota_recount(const struct tenant *tenant, struct account *account);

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
    bool some_is_held; /* `used` includes room that is kept for claims that wait */
};

/* Whether every quota of its namespace admits `parts`, in place of `replaced` if that is given.
 * With `alone`, as if the namespace held nothing else. What does not grow is always admitted, so
 * that a namespace above a lowered maximum can shrink. Fills `ret` if not. */
bool quota_admits(const struct cluster *cluster, const struct assignments *parts,
                  const struct grant *replaced, enum view view, bool alone, struct excess *ret);

/* The same, in VIEW_NOW, for plans that each replace a grant of one namespace. */
struct plans;
bool quota_admits_together(const struct plans *plans, bool alone, struct excess *ret);

/* The same for a grant that is charged already, in VIEW_PLANNED, where it stands for `replaced`. */
bool quota_bears(const struct grant *grant, const struct grant *replaced, struct excess *ret);

/* Appends the figures. */
void excess_describe(const struct excess *excess, struct buffer *text);
