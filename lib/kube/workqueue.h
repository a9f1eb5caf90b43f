/* A queue of keys to reconcile. A key is queued at most once and handled by one piece of work at a
 * time; work may last over several turns of the loop, as it does when it waits for a reply. */
#pragma once

#include <event2/event.h>
#include <stddef.h>
#include <stdint.h>

struct workqueue;
struct work;

/* Must see to it that work_done or work_retry is called once, now or later. Must not free the
 * queue. */
typedef void work_fn(struct work *work, void *data);

/* At most `max_active` pieces of work are unfinished at once. Keys are handled in the order in
 * which they came, from the loop, never from within the calls below, and the loop gets a turn
 * between batches. */
struct workqueue *workqueue_new(struct event_base *base, size_t max_active, work_fn *handle,
                                void *data);
void workqueue_free(struct workqueue *queue); /* with its unfinished work; accepts NULL */

size_t workqueue_count(const struct workqueue *queue); /* keys that wait or are being handled */

/* A key that is being handled is handled again when that work is done. A key that waits out a
 * back-off keeps waiting. */
void workqueue_add(struct workqueue *queue, const char *key);

/* Adds the key later. Of several such times for one key, the earliest holds. */
void workqueue_add_after(struct workqueue *queue, const char *key, int64_t delay_ms);

const char *work_key(const struct work *work); /* valid until the work ends */
void work_done(struct work *work);             /* and forget the key's failures */
void work_retry(struct work *work);            /* after 20 ms, doubling to 15 s, with jitter */
