/*
 * This process's end of a card's grant. While the arbiter is away it keeps the claim's ceiling
 * instead, together with the claim's other processes. One thread uses it.
 */
#pragma once

#include "cuda/limiter/allowance.h"
#include "lib/slice/grant_page.h"

struct lease {
    const struct slice_grant_page *page; /* NULL unless open */
    struct slice_ledger_page *ledger;
    int fd, bell_fd;
    struct allowance allowance;

    uint32_t word; /* under which the present turn began */
    bool paced;    /* the turn is one that we gave ourselves */
    int64_t charged_ns;

    bool waiting;
    uint32_t beat;
    int64_t silence_ns; /* since that beat, counting only time when one was due */
    int64_t looked_ns;
};

enum turn {
    TURN_NEEDLESS, /* the card is not gated */
    TURN_WHOLE,    /* start work while lease_holds */
    TURN_STEP,     /* start one piece of work */
};

/* Failures are reported. */
bool lease_open(struct lease *lease, const char *uuid);

/* For the child of a fork, which must not keep its parent's locks alive. */
void lease_abandon(struct lease *lease);

/* Waits for a turn. Unless that is needless, lease_end must follow. */
enum turn lease_await(struct lease *lease);

bool lease_holds(struct lease *lease);

/* How much work may be in flight. */
int64_t lease_flight_ns(const struct lease *lease);

/* Says that the turn's work has drained. With `more`, lease_await must follow at once. */
void lease_end(struct lease *lease, bool more);
