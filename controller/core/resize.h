/* Following an edit of a claim that is bound. */
#pragma once

#include "controller/core/request.h"

/* Whether the grant differs from what the claim now asks for. */
bool resize_is_due(const struct grant *grant, const struct claim *claim);

/* Fills an empty decision with the next change, or with the reason that the claim keeps its size.
 * A growth preempts, and holds room, as a newcomer of its priority would. */
void resize(struct cluster *cluster, struct grant *grant, const struct claim *claim, enum aim aim,
            int64_t now_ms, struct decision *decision);
