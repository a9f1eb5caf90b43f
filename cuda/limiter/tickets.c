#include "cuda/limiter/tickets.h"

#include <sys/param.h>

#include "cuda/limiter/futex.h"

/*
 * Work that does not end may be waiting for more work from this very process. So after this long,
 * let some through, and twice as much each time.
 */
#define STALL_NS (1000 * MS)
#define MOST_STALLS 40

static void replace(struct tickets *tickets, int64_t count)
{
    int64_t unused = atomic_exchange(&tickets->available, count);
    tickets->offered += count - MAX(unused, 0);
}

static void break_stall(struct tickets *tickets, uint32_t offers_seen)
{
    pthread_mutex_lock(&tickets->lock);
    if (tickets->working && tickets->offers == offers_seen) {
        replace(tickets, INT64_C(1) << tickets->stalls);
        tickets->stalls = MIN(tickets->stalls + 1, MOST_STALLS);
        futex_advance(&tickets->offers);
    }
    pthread_mutex_unlock(&tickets->lock);
}

bool tickets_wait(struct tickets *tickets)
{
    tickets->waiters++;
    uint32_t offers = tickets->offers;
    bool taken = tickets_take(tickets);
    if (!taken) {
        bool working = tickets->working;
        int64_t patience_ns = STALL_NS + 2 * tickets->expected_ns;
        futex_advance(&tickets->requests);
        if (!futex_wait(&tickets->offers, offers, patience_ns) && working)
            break_stall(tickets, offers);
        taken = tickets_take(tickets);
    }
    tickets->waiters--;
    return taken;
}

void tickets_offer(struct tickets *tickets, int64_t count)
{
    pthread_mutex_lock(&tickets->lock);
    replace(tickets, count);
    tickets->stalls = 0;
    tickets->expected_ns = 0;
    pthread_mutex_unlock(&tickets->lock);
    if (count > 0 && tickets->waiters > 0)
        futex_advance(&tickets->offers);
}

/* Or work that is merely long would let in more than ends, and never drain. */
void tickets_end_stall(struct tickets *tickets, int64_t finished, int64_t piece_ns)
{
    pthread_mutex_lock(&tickets->lock);
    if (tickets->stalls > 0) {
        replace(tickets, 0);
        tickets->stalls = 0;
        tickets->expected_ns = (tickets->offered - finished) * piece_ns;
        futex_advance(&tickets->offers);
    }
    pthread_mutex_unlock(&tickets->lock);
}

int64_t tickets_taken(struct tickets *tickets)
{
    pthread_mutex_lock(&tickets->lock);
    int64_t unused = tickets->available;
    int64_t taken = tickets->offered - MAX(unused, 0);
    pthread_mutex_unlock(&tickets->lock);
    return taken;
}

int64_t tickets_returned(const struct tickets *tickets)
{
    int64_t returned = tickets->untallied;
    for (int i = 0; i < TICKETS_TALLIES; i++)
        returned += tickets->tallies[i].count;
    return returned;
}

void tickets_rest(struct tickets *tickets, int64_t timeout_ns)
{
    uint32_t requests = tickets->requests;
    if (tickets->waiters == 0 || tickets->available >= 0 ||
        tickets_taken(tickets) != tickets_returned(tickets))
        futex_wait(&tickets->requests, requests, timeout_ns);
}
