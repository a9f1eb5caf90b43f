/* Hash maps from strings to pointers. The hash is keyed at random, since tenants choose the keys.
 * A map copies its keys and borrows its values. It iterates in the order of insertion, so that
 * results never depend on the hash. All zeroes is an empty map. */
#pragma once

#include <stddef.h>

#include "lib/base/vec.h"

struct map {
    struct map_entry *head;
};

void *map_get(const struct map *map, const char *key); /* NULL if absent, or if the key is NULL */
void *map_put(struct map *map, const char *key, void *value); /* returns the value replaced */
void *map_remove(struct map *map, const char *key);           /* returns the value removed */
size_t map_count(const struct map *map);
void map_done(struct map *map, void (*free_value)(void *)); /* free_value may be NULL */

struct map_cursor {
    struct map_entry *next;
    const char *key;
};

/* Returns the next value, or NULL at the end. */
void *map_next(struct map_cursor *cursor);

/* Sets the variable `value` to each value; `cursor.key` is its key. The body may remove that entry,
 * and no other. Values must not be NULL. */
#define map_foreach(value, cursor, map) \
    for (struct map_cursor cursor = {.next = (map)->head}; ((value) = map_next(&(cursor)));)

/* A map from one key to several pointers, in the order of insertion. */
struct multimap {
    struct map map;
};

struct pointers VEC(void *);

void pointers_remove(struct pointers *list, const void *pointer);

void multimap_add(struct multimap *multimap, const char *key, void *value);
void multimap_remove(struct multimap *multimap, const char *key, const void *value);
/* Never NULL. Valid until that key next changes. */
const struct pointers *multimap_get(const struct multimap *multimap, const char *key);
void multimap_done(struct multimap *multimap);
