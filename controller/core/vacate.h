/* Emptying cards for a claim that wants them whole, by moving the slices that no pod runs on. */
#pragma once

#include "controller/core/hunt.h"
#include "controller/core/queue.h"

/* A card that could be emptied, and what would have to move. */
struct prospect {
    struct host *host;
    const struct card *card;
    int64_t claims, memory_mib;
};

/* Goes through the ways to do that, the cheapest first: fewest claims, then least memory. */
struct vacating {
    struct whatif whatif;
    const struct demand *demand;
    int64_t now_ms;
    int64_t gap_mib, free_mib; /* the memory that is free on the emptiest card, and on all */
    struct VEC(struct prospect) prospects;
    struct plans moves; /* of the way in hand */
    int tries;
};

/* With `with_victims`, a card may also carry claims that the request could preempt. A gang has no
 * ways: cards are emptied for it once it holds them. */
void vacating_init(struct vacating *vacating, struct cluster *cluster,
                   const struct request *request, bool with_victims, int64_t now_ms);
void vacating_done(struct vacating *vacating);

/* Supposes the moves of the next way, in place of the last. Returns whether there is one. */
bool vacating_next(struct vacating *vacating);

/* Hands the moves of the way in hand to the decision. */
void vacating_take(struct vacating *vacating, struct decision *decision);

/* Adds to the decision the moves that take slices off the cards that it holds to have them whole.
 * To wait until the rest have ended would let newcomers take the room that these need. The
 * waiter remembers whom it has moved, and moves nobody twice: so two cannot take turns for ever. */
void vacate_held(struct cluster *cluster, struct waiter *waiter, int64_t now_ms,
                 struct decision *decision);

/* Enters moves into a what-if. Those that have moved can be nobody's victims. */
void vacate_suppose(struct whatif *whatif, const struct plans *moves);
