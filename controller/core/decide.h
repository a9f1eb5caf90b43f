/* What a waiting claim or pod can get now. These change nothing; each fills an empty plan. */
#pragma once

#include "controller/core/plan.h"

/* Whether a claim queues by itself: a standing claim to be bound, or any to be resized. */
bool claim_is_waiting(const struct cluster *cluster, const struct claim *claim);

void decide_claim(const struct cluster *cluster, const struct claim *claim, int64_t now_ms,
                  struct plan *plan);

/* For a pod whose next step is STEP_QUEUE. */
void decide_pod(const struct cluster *cluster, const struct pod *pod, int64_t now_ms,
                struct plan *plan);
