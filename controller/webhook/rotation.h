/* How one replica keeps the webhook's identity current, with no leader and no outage. No I/O.
 *
 * A new identity is stored with the old authority beside its own, and both are published. Replicas
 * serve it once the API servers have had time to learn of it. Later the old authority is dropped.
 */
#pragma once

#include "controller/webhook/identity.h"
#include "lib/base/text.h"

#define ROTATION_RENEW_BEFORE_MS (IDENTITY_LIFETIME_MS / 3)
#define ROTATION_SETTLE_MS 10000
#define ROTATION_OVERLAP_MS (INT64_C(3600) * 1000)

/* What a replica remembers. Start from zeroes and a host. */
struct rotation {
    const char *host;
    struct identity served;
    int64_t trusted_since_ms; /* when an identity that waits to be served was first seen trusted */
};

struct rotation_step {
    struct identity store; /* owned. If it has a key, swap it for the stored one */
    struct error reason;   /* for that */
    bool publish;          /* give every webhook the stored authorities */
    bool serve;            /* `served` has changed */
    bool ready;            /* `served` is valid and trusted */
};

/* `stored` is all zeroes if there is none. `published` has each webhook's caBundle, decoded. */
struct rotation_step rotation_next(struct rotation *rotation, const struct identity *stored,
                                   const struct strings *published, int64_t now_ms);
