/* Moving a standing claim that no pod runs on. It keeps its age and its priority, and takes only
 * room that is free. */
#pragma once

#include "controller/core/plan.h"

/* For a movable grant on a host that is in a pool: fills an empty plan with the best place that is
 * as good, in that pool and at that size. Returns whether there is one. The caller sees to it that
 * the card to be left is full. */
bool move_aside(struct cluster *cluster, struct grant *grant, int64_t now_ms, struct plan *plan);

/* Whether it is idle, and must leave its cards. */
bool move_is_due(const struct grant *grant);

/* For such a grant: it moves, or else gives up its cards and queues again. */
void move_away(struct cluster *cluster, struct grant *grant, int64_t now_ms,
               struct decision *decision);

/* Tells the claims that the decision moves. Call it before the moves are entered. */
void move_tell(struct cluster *cluster, const struct decision *decision);
