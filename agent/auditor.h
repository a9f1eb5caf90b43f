/* Audits every slice at each survey: charges it what its limiter cannot see, and names the pods
 * that have gone round their limiter. */
#pragma once

#include "agent/devices/survey.h"
#include "lib/base/map.h"

/* All zero to start with. */
struct auditor {
    struct map cases; /* by claim and card */
    int64_t survey_ms;
    bool unsettled; /* the next survey should come soon */
};

/* Does nothing with a survey that is NULL or that it has had before. */
void auditor_run(struct auditor *auditor, const char *slices_dir, const struct assignments *ledger,
                 const struct survey *survey);

/* Appends the offenders, whose messages stay the same for as long as they offend. */
void auditor_report(const struct auditor *auditor, struct inventory *report);

void auditor_done(struct auditor *auditor);
