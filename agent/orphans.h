/* Pods that are prepared but no longer in the ledger. Either the pod was deleted by force, which
 * skips Unprepare, or it runs on and the ledger was lost. Its handle tells which. */
#pragma once

#include "agent/context.h"

struct orphans {
    struct context *context;
    struct kube_call *call;
    char uid[UID_SIZE]; /* of the handle that is being read */
};

/* Asks after one that is due, and ends it if its pod is gone. They are due more often while a
 * newcomer or a change of mode waits. */
void orphans_check(struct orphans *orphans, const struct assignments *ledger, bool urgent);

void orphans_done(struct orphans *orphans);
