/* Whether a grant may become `parts` on the cards that it has. Only what grows must fit. Each
 * returns REASON_NONE, or else the reason to wait, and appends the figures to `why`. */
#pragma once

#include "controller/core/plan.h"

/* Against its quotas, its cards and its node's hostMemory. */
enum reason growth_check(const struct cluster *cluster, const struct grant *grant,
                         const struct assignments *parts, struct buffer *why);

/* All the legs of a claim against its quotas, so that the figures are those of the claim. */
enum reason growth_check_legs(const struct plans *plans, struct buffer *why);

/* One of the legs' plans that gives back to a quota what another takes from it, or NULL. */
struct plan *growth_find_giver(const struct plans *plans);

enum reason growth_check_quota(const struct cluster *cluster, const struct grant *grant,
                               const struct assignments *parts, struct buffer *why);
enum reason growth_check_card(const struct grant *grant, const struct assignments *parts,
                              const struct card *card, struct buffer *why);
