/* Choosing the node and the cards for a demand, as they are. */
#pragma once

#include "controller/core/plan.h"
#include "controller/core/trial.h"

/* These fill an empty plan, and leave it unstamped. */

/* The best grant at LEVEL_ROOM; below that, the best place to wait for. Returns whether there is
 * one. */
bool place_at(struct cluster *cluster, const struct demand *demand, enum level level,
              int64_t now_ms, struct plan *plan);

/* The reason that there is none at LEVEL_ROOM. */
void place_explain(const struct cluster *cluster, const struct demand *demand, int64_t now_ms,
                   struct plan *plan);

/* The grant that a trial has just found on `host`. */
void place_from_trial(const struct trial *trial, struct host *host, struct plan *plan);
