#include "lib/base/map.h"

#include "lib/base/hash.h"

#define HASH_FUNCTION(key, length, hash) ((hash) = hash_bytes(key, length))
#define uthash_malloc(size) xcalloc(1, size)
#include <uthash.h>

struct map_entry {
    UT_hash_handle hh;
    void *value;
    char key[];
};

static struct map_entry *find(const struct map *map, const char *key)
{
    struct map_entry *entry = NULL;

    if (key)
        HASH_FIND(hh, map->head, key, strlen(key), entry);
    return entry;
}

void *map_get(const struct map *map, const char *key)
{
    struct map_entry *entry = find(map, key);

    return entry ? entry->value : NULL;
}

void *map_put(struct map *map, const char *key, void *value)
{
    struct map_entry *entry = find(map, key);

    if (!entry) {
        size_t length = strlen(key);
        entry = xcalloc(1, sizeof *entry + length + 1);
        memcpy(entry->key, key, length + 1);
        HASH_ADD_KEYPTR(hh, map->head, entry->key, (unsigned)length, entry);
    }
    void *old = entry->value;
    entry->value = value;
    return old;
}

void *map_remove(struct map *map, const char *key)
{
    struct map_entry *entry = find(map, key);

    if (!entry)
        return NULL;
    void *value = entry->value;
    HASH_DEL(map->head, entry);
    free(entry);
    return value;
}

size_t map_count(const struct map *map)
{
    return HASH_COUNT(map->head);
}

void map_done(struct map *map, void (*free_value)(void *))
{
    struct map_entry *entry = map->head;

    HASH_CLEAR(hh, map->head);
    while (entry) {
        struct map_entry *next = entry->hh.next;
        if (free_value)
            free_value(entry->value);
        free(entry);
        entry = next;
    }
}

void *map_next(struct map_cursor *cursor)
{
    struct map_entry *entry = cursor->next;

    if (!entry)
        return NULL;
    *cursor = (struct map_cursor){.next = entry->hh.next, .key = entry->key};
    return entry->value;
}

void pointers_remove(struct pointers *list, const void *pointer)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i] == pointer) {
            vec_remove(list, i);
            return;
        }
    }
}

static void free_pointers(void *list)
{
    vec_done((struct pointers *)list);
    free(list);
}

void multimap_add(struct multimap *multimap, const char *key, void *value)
{
    struct pointers *list = map_get(&multimap->map, key);

    if (!list) {
        list = xnew(struct pointers);
        map_put(&multimap->map, key, list);
    }
    *vec_add(list) = value;
}

void multimap_remove(struct multimap *multimap, const char *key, const void *value)
{
    struct pointers *list = map_get(&multimap->map, key);

    if (!list)
        return;
    pointers_remove(list, value);
    if (list->count == 0)
        free_pointers(map_remove(&multimap->map, key));
}

const struct pointers *multimap_get(const struct multimap *multimap, const char *key)
{
    static const struct pointers none;
    const struct pointers *list = map_get(&multimap->map, key);

    return list ? list : &none;
}

void multimap_done(struct multimap *multimap)
{
    map_done(&multimap->map, free_pointers);
}
