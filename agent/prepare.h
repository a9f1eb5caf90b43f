/* The kubelet's Prepare and Unprepare. The kubelet is slow to try a failed Prepare again, so the
 * call itself waits for whatever is merely late. */
#pragma once

#include <sys/queue.h>

#include "agent/context.h"
#include "agent/kubelet/plugin.h"

struct preparer {
    struct context *context;
    TAILQ_HEAD(, waiter) waiters;
};

void preparer_init(struct preparer *preparer, struct context *context);
void preparer_done(struct preparer *preparer); /* fails the calls that wait */

/* For struct plugin_config, with the preparer as its data. */
void preparer_prepare(struct plugin_claim *claim, void *data);
void preparer_unprepare(struct plugin_claim *claim, void *data);

/* Takes each waiting call as far as it can go. Returns whether any is left. */
bool preparer_advance(struct preparer *preparer);
