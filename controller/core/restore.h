/* Booking again what a running pod holds, after its node's GPUNode was lost. The claims' status,
 * which only the controller writes, still names the cards. */
#pragma once

#include "controller/core/plan.h"

/* Whether the pod runs on GPUs that no ledger records, and its claims' status says which. */
bool restore_is_due(const struct cluster *cluster, const struct pod *pod);

/* Whether that is so for a pod of this claim, whose status must then stay as it is. */
bool restore_needs_claim(const struct cluster *cluster, const struct claim *claim);

/* Fills an empty plan. No quota or pool has a say: the pod holds the cards already. */
void restore(const struct cluster *cluster, const struct pod *pod, int64_t now_ms,
             struct plan *plan);
