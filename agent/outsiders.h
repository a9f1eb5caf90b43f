/* What processes outside any claim hold of each card, steadied so that it seldom changes. It does
 * no I/O. */
#pragma once

#include "agent/guard.h"

/* All zero to start with. */
struct outsiders {
    struct map gauges; /* by UUID */
    int64_t survey_ms;
    bool unsettled; /* the next survey should come soon */
};

/* Whether outsiders_sample has a use for this survey, which may be NULL. */
bool outsiders_want(const struct outsiders *outsiders, const struct survey *survey);

/* A card's figure starts from the one in `written`, which may be NULL. */
void outsiders_sample(struct outsiders *outsiders, const struct observation *seen,
                      const struct inventory *written);

/* Gives each card its figure. One that was never sampled keeps that in `written`. */
void outsiders_report(const struct outsiders *outsiders, const struct inventory *written,
                      struct inventory *report);

void outsiders_done(struct outsiders *outsiders);
