/* Holds the driver's figures for a claim on a card against the claim's own. It does no I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The two figures are not read at one instant, so only what this many samples agree on counts. */
#define AUDIT_SAMPLES 4

struct holding {
    int64_t mib, processes;
};

struct sample {
    int64_t now_ms;
    int64_t limit_mib;
    int64_t held_mib; /* the limit before a shrink that is not yet done, or 0 */
    struct holding by_driver;
    struct holding by_ledger; /* which the tenant can write */
};

/* All zero before the first sample. */
struct audit {
    int64_t samples;
    int64_t gaps_mib[AUDIT_SAMPLES];
    int64_t last_ledger_mib;
    int64_t ceiling_mib; /* the highest limit since use was last within the limit */
    int64_t beyond_samples, beyond_since_ms;
};

struct finding {
    int64_t unseen_mib; /* to charge; -1 until there are enough samples */
    bool bypassed;      /* it has stayed further beyond its limit than the limiter would let it */
    bool unsettled;     /* worth another look soon */
};

struct finding audit_add(struct audit *audit, const struct sample *sample);
