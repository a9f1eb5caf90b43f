/*
 * Between the threads that start work on a card and its keeper. Each piece of work takes a ticket,
 * and hands it in once the driver has the work. The keeper decides how many there are.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define TICKETS_TALLIES 31

/* One thread's count of the tickets that it has returned, which needs no costly atomic addition. */
struct tally {
    _Atomic uintptr_t thread;
    _Atomic int64_t count;
};

/* All zeroes is a valid start. */
struct tickets {
    _Atomic int64_t available; /* goes below zero as threads find none */
    struct tally tallies[TICKETS_TALLIES];
    _Atomic int64_t untallied; /* returned by threads whose tally another has */

    _Atomic int waiters;
    _Atomic uint32_t requests; /* a futex, on which the keeper sleeps */
    _Atomic uint32_t offers;   /* and one on which the waiters do */
    _Atomic bool working;      /* the keeper has work in flight */

    pthread_mutex_t lock;
    int64_t offered; /* in all, less those that were withdrawn */
    int stalls;
    _Atomic int64_t expected_ns; /* for the work that a stall let through */
};

static inline bool tickets_take(struct tickets *tickets)
{
    return atomic_fetch_sub(&tickets->available, 1) > 0;
}

static inline void tickets_return(struct tickets *tickets)
{
    uintptr_t self = (uintptr_t)__builtin_thread_pointer();
    struct tally *tally = &tickets->tallies[self % TICKETS_TALLIES];
    uintptr_t owner = tally->thread;
    if (owner == self || (!owner && atomic_compare_exchange_strong(&tally->thread, &owner, self)))
        atomic_store_explicit(&tally->count, tally->count + 1, memory_order_release);
    else
        tickets->untallied++;
}

/* Waits for the keeper's next offer, and tries to take from it. */
bool tickets_wait(struct tickets *tickets);

/* The rest is for the keeper. */

/* Replaces the tickets that are left. */
void tickets_offer(struct tickets *tickets, int64_t count);

/* Says that work is not stuck after all: `finished` pieces have ended, the last in `piece_ns` each.
 */
void tickets_end_stall(struct tickets *tickets, int64_t finished, int64_t piece_ns);

int64_t tickets_taken(struct tickets *tickets);
int64_t tickets_returned(const struct tickets *tickets);

/* Sleeps until a thread waits for tickets that have run out, and all have come back. */
void tickets_rest(struct tickets *tickets, int64_t timeout_ns);
