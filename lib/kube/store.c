#include "lib/kube/store.h"

struct stamp {
    int64_t version;
    char uid[40];
};

struct staged {
    struct stamp stamp;
    void *object; /* NULL if the cache had this very state, which then needs no decoding */
};

int64_t store_version_of(const json_t *object)
{
    int64_t version;

    if (text_to_int(json_text_at(object, "metadata.resourceVersion"), &version) < 0)
        return 0;
    return version > 0 ? version : 0;
}

/* Returns the key, to be freed, or NULL. */
static char *identify(const json_t *object, struct stamp *ret)
{
    const char *namespace = json_text_at(object, "metadata.namespace");
    const char *name = json_text_at(object, "metadata.name");

    ret->version = store_version_of(object);
    text_copy(ret->uid, sizeof ret->uid, json_text_at(object, "metadata.uid"));
    if (text_empty(name) || !ret->version)
        return NULL;
    return text_empty(namespace) ? xstrdup(name) : xasprintf("%s/%s", namespace, name);
}

static int64_t cached_version(const struct store *store, const char *key)
{
    const struct stamp *stamp = map_get(&store->stamps, key);

    return stamp ? stamp->version : 0;
}

static void announce(const struct store *store, void *old, void *new)
{
    if (store->config->changed)
        store->config->changed(old, new, store->config->data);
    if (old)
        store->config->free(old);
}

static void drop(struct store *store, const char *key)
{
    void *old = map_remove(&store->objects, key);

    free(map_remove(&store->stamps, key));
    if (old)
        announce(store, old, NULL);
}

static void put(struct store *store, const char *key, const struct stamp *stamp, void *object)
{
    const struct stamp *cached = map_get(&store->stamps, key);
    if (cached && !text_equal(cached->uid, stamp->uid))
        drop(store, key);

    struct stamp *copy = xnew(struct stamp);
    *copy = *stamp;
    free(map_put(&store->stamps, key, copy));
    announce(store, map_put(&store->objects, key, object), object);
}

static void advance(struct store *store, int64_t version)
{
    if (version > store->position)
        store->position = version;
}

bool store_update(struct store *store, const json_t *object)
{
    struct stamp stamp;
    auto_free char *key = identify(object, &stamp);

    if (!key)
        return false;
    advance(store, stamp.version);
    if (stamp.version > cached_version(store, key))
        put(store, key, &stamp, store->config->decode(object));
    return true;
}

bool store_delete(struct store *store, const json_t *object)
{
    struct stamp stamp;
    auto_free char *key = identify(object, &stamp);

    if (!key)
        return false;
    advance(store, stamp.version);
    /* The versions are equal if we absorbed the very write that took the object away. */
    if (stamp.version >= cached_version(store, key))
        drop(store, key);
    return true;
}

bool store_bookmark(struct store *store, const json_t *object)
{
    int64_t version = store_version_of(object);

    advance(store, version);
    return version > 0;
}

void store_absorb(struct store *store, const json_t *object)
{
    const char *namespace = store->config->namespace;
    struct stamp stamp;
    auto_free char *key = identify(object, &stamp);

    if (!key || (namespace && !text_equal(namespace, json_text_at(object, "metadata.namespace"))))
        return;
    /* If the watch is past this state and the cache lacks it, the object has since been deleted. */
    if (stamp.version > store->position && stamp.version > cached_version(store, key))
        put(store, key, &stamp, store->config->decode(object));
}

static void free_staged(const struct store *store, struct staged *staged)
{
    if (staged && staged->object)
        store->config->free(staged->object);
    free(staged);
}

bool store_stage(struct store *store, const json_t *object)
{
    struct stamp stamp;
    auto_free char *key = identify(object, &stamp);

    if (!key)
        return false;
    const struct stamp *cached = map_get(&store->stamps, key);
    struct staged *staged = xnew(struct staged);
    staged->stamp = stamp;
    if (!cached || cached->version != stamp.version || !text_equal(cached->uid, stamp.uid))
        staged->object = store->config->decode(object);
    free_staged(store, map_put(&store->staged, key, staged));
    return true;
}

void store_commit(struct store *store, int64_t list_version)
{
    /* What we absorbed after the list's moment outranks the list. But a list is never older than
     * the watch, unless etcd was restored from a backup, and then nothing that we hold counts. */
    int64_t outranked_up_to = list_version < store->position ? INT64_MAX : list_version;
    auto_strings struct strings gone = {0};
    const struct stamp *stamp;
    struct staged *staged;

    store->position = list_version;
    map_foreach(stamp, cursor, &store->stamps)
        if (stamp->version <= outranked_up_to && !map_get(&store->staged, cursor.key))
            strings_add(&gone, cursor.key);
    vec_foreach(key, &gone)
        drop(store, *key);

    map_foreach(staged, cursor, &store->staged) {
        const struct stamp *cached = map_get(&store->stamps, cursor.key);
        bool same = cached && cached->version == staged->stamp.version &&
                    text_equal(cached->uid, staged->stamp.uid);
        if (staged->object && !same && cached_version(store, cursor.key) <= outranked_up_to)
            put(store, cursor.key, &staged->stamp, take(staged->object));
    }
    store_discard(store);
}

void store_discard(struct store *store)
{
    struct staged *staged;

    map_foreach(staged, cursor, &store->staged)
        free_staged(store, staged);
    map_done(&store->staged, NULL);
}

void store_done(struct store *store)
{
    store_discard(store);
    map_done(&store->objects, store->config->free);
    map_done(&store->stamps, free);
}
