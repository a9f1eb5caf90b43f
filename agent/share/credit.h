/* The arbiter's books: what a seat has earned and used, and where that puts its claim in line. */
#pragma once

#include "agent/share/arbiter.h"

/* A claim's place in line, which is that of its least deserving seat in use. */
struct standing {
    struct party *party;
    bool guaranteed;  /* it is owed time */
    double served;    /* lately, for each unit that it is due */
    int64_t delay_ns; /* until it is under its ceiling; 0 if it is */
    int64_t term_ns;  /* the length of a lease, which a low ceiling shortens */
};

static inline bool seat_in_use(const struct seat *seat)
{
    return seat->gated && (seat->demand.waiting || seat->demand.working);
}

void credit_advance(struct seat *seat, bool on_guarantee, int64_t elapsed_ns);

struct standing credit_standing(struct party *party);

/* For qsort: the most deserving first. */
int credit_compare(const void *left, const void *right);
