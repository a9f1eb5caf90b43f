/* Who may be preempted for a claimant, and at what cost. */
#pragma once

#include "controller/core/request.h"

/* Compared field by field; lower is better. */
struct cost {
    int64_t guarded;      /* victims beyond what their disruption budgets allow */
    int64_t top_priority; /* of any victim */
    int64_t count;
    int64_t priority_sum;
    int64_t harmless; /* reservations, and claims that are ending anyway */
    int64_t lost_ms;  /* how long they have run */
};

#define COST_NOTHING ((struct cost){.top_priority = INT64_MIN})

void cost_add(struct cost *sum, const struct cost *other);
int cost_compare(const struct cost *a, const struct cost *b);

/* A grant that may be preempted. Its cost is that of its whole gang. */
struct victim {
    struct grant *grant;
    struct cost cost;
    bool by_reclaim; /* only a claimant that would be protected may take it */
};

struct victims VEC(struct victim);

/* How many of a budget's pods are on the list in hand. */
struct spending {
    const struct budget *budget;
    int64_t pods;
};

struct judge {
    const struct cluster *cluster;
    const struct request *request;
    const struct tenant *tenant; /* the claimant's; may be NULL */
    int64_t now_ms;
    bool may_reclaim;
    int64_t retry_ms; /* when the first that was spared for minRuntime comes of age; or 0 */
    struct map gangs; /* verdicts */
    struct VEC(struct spending) spendings;
};

void judge_init(struct judge *judge, const struct cluster *cluster, const struct request *request,
                int64_t now_ms);
void judge_done(struct judge *judge);

/* Whether the host can have any victim at all: a quick look, to spare judge_list. */
bool judge_may_find(const struct judge *judge, struct host *host);

/* Replaces the list by those of the grants that may be preempted and are not leaving already. */
void judge_list(struct judge *judge, const struct pointers *grants, struct victims *list);
