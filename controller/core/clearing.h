/* The cheapest victims that make room on one node's cards. This is arithmetic on the cards alone,
 * quick enough to do for every node; preempt.c then checks the best against everything else. */
#pragma once

#include "controller/core/victim.h"

struct occupant {
    const struct victim *victim;
    struct booking takes;
    bool chosen;
};

/* A card, and the victims that would make room on it. */
struct opening {
    const struct gpu *gpu;
    size_t first, count; /* in `picks` */
    bool used;
};

struct victim_list VEC(const struct victim *);

/* Its arrays are reused from node to node. All zeroes is ready for use. */
struct clearing {
    struct victims victims;    /* the caller fills this with the node's */
    struct victim_list chosen; /* the result, with one member standing for each gang */
    struct cost cost;          /* of `chosen` */

    struct VEC(struct occupant) occupants;
    struct VEC(struct opening) openings;
    struct victim_list picks, attempt;
};

void clearing_begin(struct clearing *clearing);

/* Notes how the card could come to carry `total`, if it can. Victims that only a reclaim may take
 * count if `may_reclaim`. */
void clearing_add_card(struct clearing *clearing, const struct host *host, const struct gpu *gpu,
                       struct booking total, bool may_reclaim);

/* Chooses `count` of the cards noted, of one model unless `mixed`. Returns whether it could. */
bool clearing_choose(struct clearing *clearing, size_t count, bool mixed);

void clearing_done(struct clearing *clearing);
