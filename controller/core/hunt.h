/* The state of one search for victims: who has been taken so far, and for whom. It works on a
 * what-if, so that each step sees the room that the earlier ones made. */
#pragma once

#include "controller/core/clearing.h"
#include "controller/core/whatif.h"

/* A member of the request that has found its room. */
struct arrival {
    const struct grant *grant; /* of the what-if */
    const struct grant *replaces;
    const struct pod *pod;
};

struct hunt {
    struct whatif whatif;
    struct judge judge;
    struct clearing clearing;
    struct victims taken; /* one member stands for each gang */
    struct VEC(struct arrival) arrivals;

    /* What the claimant can take and be protected, under the contract last asked about. */
    const struct account *contract;
    struct usage headroom;
};

struct hunt_mark {
    size_t log, taken, arrivals;
};

void hunt_init(struct hunt *hunt, struct cluster *cluster, const struct request *request,
               bool may_reclaim, int64_t now_ms);
void hunt_done(struct hunt *hunt);

struct hunt_mark hunt_mark(const struct hunt *hunt);
void hunt_undo_to(struct hunt *hunt, struct hunt_mark mark);

void hunt_take_chosen(struct hunt *hunt); /* the clearing's */

/* Takes one more, the cheapest: of those on a node, or of the claimant's own that count under a
 * quota. Each returns whether there was one. */
bool hunt_take_on(struct hunt *hunt, const struct host *host, bool may_reclaim);
bool hunt_take_under(struct hunt *hunt, const struct quota *quota, bool may_reclaim);

void hunt_arrive(struct hunt *hunt, const struct plan *plan, enum assignment_state state,
                 const struct pod *pod);

/* Lets off each victim since the mark that the arrivals can do without, the dearest first, and
 * returns the cost of the rest. */
struct cost hunt_spare_needless(struct hunt *hunt, struct hunt_mark mark);

/* Whether the claimant would be protected in that pool if its claims counted for this much. */
bool hunt_would_be_protected(struct hunt *hunt, const struct pool *pool, struct usage usage);

bool hunt_reclaims(const struct hunt *hunt); /* it has a victim that only a reclaim may take */

/* Whether the victims that only a reclaim may take were taken by right. */
bool hunt_is_lawful(struct hunt *hunt);

/* Lists every grant taken, with the whole of each gang, and settles which are suspended. */
void hunt_list_victims(struct hunt *hunt, struct decision *decision);
