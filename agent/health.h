/* Keeps a card that has had a fault out of work until it has gone long enough without another. It
 * does no I/O. */
#pragma once

#include "agent/devices/survey.h"
#include "lib/base/map.h"

/* One card's past. Times are monotonic. */
struct history {
    char *fault;        /* what began its present illness; NULL while it is well */
    bool ongoing;       /* it shows a problem, so its wait has not begun */
    int64_t wait_ms;    /* how long it must be free of faults; 0 if it never had one */
    int64_t until_ms;   /* when that wait ends, or ended */
    int64_t ecc_errors; /* as last counted */
};

/* All zero but `recheck_ms` to start with. */
struct health {
    int64_t recheck_ms;   /* the wait after a first fault */
    struct map histories; /* by UUID */
    size_t listed;        /* how many cards the driver has listed */
    int64_t listed_ms;    /* since when; 0 while it is not ready */
    bool unsaved;         /* a history has changed; whoever stores them clears this */
    bool unsettled;       /* a wait is running, so the next survey should come soon */
};

/* Gives a problem to each card that looks well and must still wait, and decides whether the cards
 * that are absent are lost. Call it once for each survey, in order. */
void health_judge(struct health *health, struct survey *survey);

struct history *health_history(struct health *health, const char *uuid); /* adds it if need be */
void health_done(struct health *health);
