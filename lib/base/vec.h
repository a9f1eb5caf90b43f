/* Growable arrays. Declare one as `struct gpus VEC(struct gpu);`. All zeroes is an empty array. */
#pragma once

#include <string.h>

#include "lib/base/alloc.h"

#define VEC(type)                \
    {                            \
        __typeof__(type) *items; \
        size_t count;            \
    }

/* Appends a zeroed item and returns its address, which holds until the array next changes. */
#define vec_add(vec)                                                             \
    ((vec)->items = vec_grow((vec)->items, (vec)->count, sizeof(*(vec)->items)), \
     &(vec)->items[(vec)->count++])

/* Removes one item and keeps the order of the rest. */
#define vec_remove(vec, index) \
    ((vec)->count = vec_close_gap((vec)->items, (vec)->count, sizeof(*(vec)->items), index))

#define vec_sort(vec, compare) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

/* Frees the array, but nothing that its items own. */
#define vec_done(vec) (free((void *)(vec)->items), (vec)->items = NULL, (vec)->count = 0)

/* Declares `item` as a pointer to each item in turn. */
#define vec_foreach(item, vec)                           \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* For the macros above. */
void *vec_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
size_t vec_close_gap(void *items, size_t count, size_t size, size_t index);
