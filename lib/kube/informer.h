/* A cache of one kind of object, filled by a paged list and kept current by a watch. It holds the
 * caller's compact structs, never JSON, under "namespace/name", or "name" alone. */
#pragma once

#include "lib/base/map.h"
#include "lib/kube/client.h"

struct informer;

/* Everything in it must outlive the informer. */
struct informer_config {
    const struct kube_resource *resource;
    const char *namespace;      /* NULL: all */
    const char *field_selector; /* not escaped; may be NULL */
    const char *label_selector;
    int page_size; /* 0: 500 */

    /* Never fails, whatever the object holds. */
    void *(*decode)(const json_t *object);
    void (*free)(void *object);

    /* Called after the cache has changed. `old` is NULL for a new object and `new` for a deleted
     * one; `old` is freed on return. The same name with a new UID is a deletion, then an addition.
     * A list reports deletions only when it is complete. It must not free the informer or absorb
     * into it. May be NULL. */
    void (*changed)(void *old, void *new, void *data);
    /* Called once, when the first list is complete. May be NULL. */
    void (*synced)(void *data);
    void *data;
};

/* Starts at once, and retries for ever. Copies the config struct. */
struct informer *informer_new(struct kube *kube, const struct informer_config *config);
void informer_free(struct informer *informer); /* frees the objects without calling `changed` */

bool informer_synced(const struct informer *informer);
void *informer_get(const struct informer *informer, const char *key); /* borrowed, or NULL */
const struct map *informer_objects(const struct informer *informer);  /* key to object */

/* Takes in an object that the server returned from a write or a read, so that the cache never lags
 * our own writes. It is ignored if the cache or the watch is already past its resourceVersion, and
 * the watch and lists in turn skip what is older than the cache. May call `changed`. The object
 * must match the selectors, or have matched them before that write: the watch would never report
 * the end of any other. */
void informer_absorb(struct informer *informer, const json_t *object);
