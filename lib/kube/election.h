/* The rules of leader election. No I/O: the caller reads the Lease, writes it when told to, and
 * gives the time by its monotonic clock. The times in a Lease are never compared with ours, so the
 * machines' clocks need not agree. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ELECTION_LEASE_MS 15000
#define ELECTION_RENEW_DEADLINE_MS 10000
#define ELECTION_RETRY_MS 2000

struct lease {
    const char *holder; /* NULL or "" if it was handed back */
    int64_t renew_time; /* only ever tested for a change */
    int64_t duration_ms;
};

enum election_state {
    ELECTION_STANDING,
    ELECTION_LEADING,
    ELECTION_OVER,
};

/* Set `identity`, which is borrowed, and leave the rest zero. */
struct election {
    const char *identity;
    enum election_state state;
    int64_t deadline_ms; /* while leading */

    /* The last that we saw of another holder. */
    char *rival;
    int64_t rival_renew_time, rival_expires_ms;
};

void election_done(struct election *election);

/* We read the Lease, or found none (NULL). Returns whether to write it in our name. */
bool election_observe(struct election *election, const struct lease *lease, int64_t now_ms);

/* The write that we sent at `sent_ms` succeeded. */
void election_written(struct election *election, int64_t sent_ms, int64_t now_ms);

/* Ends a leadership whose deadline has passed. */
void election_tick(struct election *election, int64_t now_ms);

bool election_is_current(const struct election *election, int64_t now_ms);
