/* One round of decisions: release what has ended, then serve the queue. */
#pragma once

#include "controller/core/cluster.h"

/* Edits the working ledgers until nothing more can be done, and adds to `cluster->unwritten`.
 * Returns when to run the next round though nothing changes, or 0. If that is `now_ms`, waiters are
 * still due. */
int64_t round_run(struct cluster *cluster, int64_t now_ms);
