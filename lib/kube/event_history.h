/* What a recorder remembers: which Events are repeats, and how many more each object may have. It
 * forgets what was used longest ago, so its size is bounded. No I/O. */
#pragma once

#include "lib/base/map.h"
#include "lib/kube/recorder.h"

#define EVENT_HISTORY_SIZE 2048
#define EVENT_BURST 25
#define EVENT_REFILL_MS 300000
#define EVENT_MAX_MESSAGE_BYTES 1024

/* All zeroes is an empty history. */
struct event_history {
    struct map series, allowances;
};

/* One Event and its repeats. */
struct event_series {
    char *key;
    char *api_version, *kind, *namespace, *name, *uid; /* of the subject */
    char *reason, *message;
    enum event_type type;
    char *event_name;
    int32_t count;
    int64_t first_wall_ms, last_wall_ms;
    bool created; /* for the sender to keep */
};

struct occurrence {
    const struct event_subject *subject;
    enum event_type type;
    const char *reason, *message;
    int64_t monotonic_ms, wall_ms;
};

/* Counts the occurrence. Returns its series, valid until the next call, or NULL if the subject has
 * had its share and nothing is to be sent. */
struct event_series *event_history_add(struct event_history *history,
                                       const struct occurrence *occurrence);

struct event_series *event_history_find(const struct event_history *history, const char *key);
void event_history_done(struct event_history *history);
