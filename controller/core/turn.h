/* Whose turn it is. A try costs a look at every node, so a waiter gets one only if something has
 * happened that could change its outcome; above all, a release wakes only those that the freed
 * cards could serve. */
#pragma once

#include "controller/core/order.h"

/* A host that has gained room. */
struct freed_host {
    const struct host *host;
    int64_t lowest_priority; /* of its grants, as capped */
};

/* The waiters of one namespace, in order. */
struct lane {
    const char *namespace;
    size_t next, end;
    const struct waiter *head; /* the first that could take over a hold that has ended */
    bool ranked;
    struct standing standing; /* of `next` */
};

/* One pass over the queue. */
struct turns {
    struct cluster *cluster;
    int64_t now_ms;
    struct usage capacity;
    struct VEC(struct freed_host) freed;
    bool hold_ended;
    struct pointers waiters;
    struct VEC(struct lane) lanes;
};

/* Takes the cluster's news of freed room. */
void turns_init(struct turns *turns, struct cluster *cluster, int64_t now_ms);

/* The next to be tried, or NULL. No waiter may leave the queue during a pass. */
struct waiter *turns_next(struct turns *turns);

/* Whether its turn has come only so that it can take over a hold. */
bool turns_is_for_hold(const struct turns *turns, const struct waiter *waiter);

/* If the pass was cut short, those that it did not reach stay due. */
void turns_done(struct turns *turns, bool finished);

/* Marks for another try a few waiters whose messages may have grown old. Returns whether any. */
bool turns_refresh(struct cluster *cluster, int64_t now_ms);

/* When a waiter is next due though nothing changes; or 0. */
int64_t turns_next_ms(const struct cluster *cluster);
