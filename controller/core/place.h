/* Choosing the node and the cards for a demand. */
#pragma once

#include "controller/core/plan.h"
#include "controller/core/trial.h"

/* Fills an empty plan with the best grant, or with the reason that there is none. */
void place(const struct cluster *cluster, const struct demand *demand, int64_t now_ms,
           struct plan *plan);
