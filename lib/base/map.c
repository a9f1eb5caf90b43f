#include "lib/base/map.h"

#include <pthread.h>
#include <stdint.h>

#include "lib/base/random.h"

#define HASH_FUNCTION(key, length, hash) ((hash) = keyed_hash((const char *)(key), length))
#define uthash_malloc(size) xcalloc(1, size)
#include <uthash.h>

struct map_entry {
    UT_hash_handle hh;
    void *value;
    char key[];
};

#define PRIME ((UINT64_C(1) << 61) - 1)

static uint64_t hash_point, hash_multiplier;

static void choose_hash(void)
{
    hash_point = random_below(PRIME - 2) + 2;
    hash_multiplier = random_below(UINT64_MAX) | 1;
}

/* The key, as a polynomial, at a secret point modulo a prime; then multiply-shift. Both steps are
 * universal, so nobody who lacks the secrets can make keys collide. */
static unsigned keyed_hash(const char *key, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t hash = length;

    pthread_once(&once, choose_hash);
    for (size_t at = 0; at < length; at += 7) {
        uint64_t word = 0;
        memcpy(&word, key + at, length - at < 7 ? length - at : 7);
        unsigned __int128 product = (unsigned __int128)hash * hash_point + word;
        hash = (uint64_t)(product & PRIME) + (uint64_t)(product >> 61);
        hash = (hash & PRIME) + (hash >> 61);
    }
    return (unsigned)((hash * hash_multiplier) >> 32);
}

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
