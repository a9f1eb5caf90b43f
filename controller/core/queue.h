/* Who waits, and why. The oldest is served first, and one that does not fit holds nobody up. */
#pragma once

#include "controller/core/plan.h"

struct waiter {
    char *key;
    bool is_pod;
    bool restoring; /* it holds its cards already, and so goes before all others */
    int64_t created_ms, arrival;

    bool tried; /* since the object itself last changed */
    int64_t tried_ms, room_epoch, pods_epoch, book_epoch;
    struct wait wait;
};

/* Puts the object into the queue, to be tried again, or takes it out. */
void queue_set_claim(struct cluster *cluster, const char *key, const struct claim *waiting);
void queue_set_pod(struct cluster *cluster, const char *key, const struct pod *waiting);

/* If the pod waits, has it tried again. */
void queue_retry_pod(struct cluster *cluster, const struct pod *pod);

/* The waiters whose turn it is, in order. Free it with vec_done. */
struct pointers queue_due(const struct cluster *cluster, int64_t now_ms);

/* When a waiter is next due though nothing changes; or 0. */
int64_t queue_next_ms(const struct cluster *cluster);

/* Records a try that failed, and takes the wait. Returns whether it reads differently now. */
bool queue_note_wait(const struct cluster *cluster, struct waiter *waiter, struct wait *wait,
                     int64_t now_ms);

/* Why it waits; NULL if it does not, or has not been tried. An inline claim waits with its pod. */
const struct wait *queue_wait_of_pod(const struct cluster *cluster, const struct pod *pod);
const struct wait *queue_wait_of_claim(const struct cluster *cluster, const struct claim *claim);

void queue_done(struct cluster *cluster);
