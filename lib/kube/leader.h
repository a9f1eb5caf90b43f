/* Leader election on a Lease: held for 15 s, renewed every 2 s, given up after 10 s without a
 * renewal. It is timed by our monotonic clock and uses a connection of its own. */
#pragma once

#include "lib/kube/client.h"

struct leader;

/* Everything in it must outlive the elector. */
struct leader_config {
    const char *namespace, *name; /* of the Lease */
    const char *identity;         /* unique to this process */
    void (*elected)(void *data);
    void (*deposed)(void *data); /* final: the elector does not stand again */
    void *data;
};

struct leader *leader_new(struct kube *kube, const struct leader_config *config);
void leader_free(struct leader *leader); /* accepts NULL */

/* Whether the renew deadline is still ahead, by the clock as it reads now. Ask before each write:
 * a process that was frozen learns of it here before any timer fires. */
bool leader_is_current(const struct leader *leader);

/* Stops standing and hands the Lease back, so that a successor need not wait. Calls `done` within
 * 2 s, whatever the outcome, and never `deposed`. Any of the three callbacks may free the elector.
 */
void leader_resign(struct leader *leader, void (*done)(void *data), void *data);
