/* Letting a pod use the standing claim that it names. */
#pragma once

#include "controller/core/plan.h"

/* A claim that no pod runs on moves to where its first pod can go. Fills an empty decision. */
void join(struct cluster *cluster, const struct pod *pod, int64_t now_ms,
          struct decision *decision);

/* Whether a privileged container would get a slice, which could not hold it; then sets the plan's
 * wait. The webhook refuses such a pod, but a claim's mode can be edited after that. The mode is
 * that of `grant`, or with none that which the container's claim asks for. */
bool refuses_privileged(const struct cluster *cluster, const struct pod *pod,
                        const struct grant *grant, struct plan *plan);
