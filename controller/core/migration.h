/* Keeps each card's setting in step with its pool and its health, and walks it through a change of
 * mode. All of the state is in the ledger, so a restart resumes at the same step.
 *
 *              it carries a mode that            the ledger has no
 *              it is not kept for                claim left on it
 *     open ----------------------------> Emptying ----------------> Confirming
 *       ^                                                               |
 *       +------------ the agent finds the card healthy and empty -------+
 *
 * An empty card takes a new mode at once, and an order that is taken back ends the walk at any
 * step. ouster.h says which claims a setting sends away. */
#pragma once

#include "controller/core/cluster.h"

/* Takes each of the host's cards as far as it can go now. */
void migration_review(struct cluster *cluster, struct host *host, int64_t now_ms);
