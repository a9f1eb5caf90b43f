/* What people are told of cards that are out of the ordinary. */
#pragma once

#include "controller/core/cluster.h"

/* Appends a note on each such card of the host, as "0,1: cordoned; 3: lost". */
void notes_on_host(const struct cluster *cluster, const struct host *host, struct buffer *text);

/* Adds the conditions Healthy and Settled of a bound claim. Each appears when it first fails, and
 * stays from then on. */
void notes_on_claim(const struct grant *grant, const struct claim *claim,
                    struct conditions *conditions);
