/* Pods that are prepared but no longer in the ledger. Either the pod was deleted by force, which
 * skips Unprepare, or it runs on and the ledger was lost. Its handle tells which. */
#pragma once

#include "agent/context.h"

/* A pod that was deleted by force. The kubelet stops it within moments, unless a stop was under way
 * already: then it waits out the whole grace period, which the tenant chose. So we kill it. */
struct straggler {
    char pod_uid[UID_SIZE];
    int64_t kill_ms;
};

struct orphans {
    struct context *context;
    struct kube_call *call;
    char uid[UID_SIZE];                      /* of the handle that is being read */
    struct VEC(struct straggler) stragglers; /* the earliest first */
    struct timer *timer;
};

void orphans_init(struct orphans *orphans, struct context *context, struct event_base *base);

/* Asks after one that is due, and ends it if its pod is gone. They are due more often while a
 * newcomer or a change of mode waits. */
void orphans_check(struct orphans *orphans, const struct assignments *ledger, bool urgent);

void orphans_done(struct orphans *orphans);
