/* Whether a grant may become `parts` on the cards that it has. Only what grows must fit. Each
 * returns REASON_NONE, or else the reason to wait, and appends the figures to `why`. */
#pragma once

#include "controller/core/plan.h"

/* Against its quotas, its cards and its node's hostMemory. */
enum reason growth_check(const struct cluster *cluster, const struct grant *grant,
                         const struct assignments *parts, struct buffer *why);

/* All the legs of a claim against its quotas, so that the figures are those of the claim. */
enum reason growth_check_legs(const struct plans *plans, struct buffer *why);

/* A quota spans the legs' ledgers, which are written in any order. So if one leg gives back what
 * another takes, this drops all plans but that one's. The rest follow once it is written. */
void growth_put_giver_ahead(struct plans *plans);

enum reason growth_check_quota(const struct cluster *cluster, const struct grant *grant,
                               const struct assignments *parts, struct buffer *why);
enum reason growth_check_card(const struct grant *grant, const struct assignments *parts,
                              const struct card *card, struct buffer *why);
