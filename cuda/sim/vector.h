/* Growing arrays for code that must survive a failed allocation. Free `items` when done. */
#pragma once

#include <stdlib.h>
#include <string.h>

#define VECTOR(type)  \
    {                 \
        type *items;  \
        size_t count; \
    }

/* False if there is no memory. The room doubles whenever the count is a power of two. */
#define vector_add(vector, ...)                                                  \
    ({                                                                           \
        __auto_type grown = (vector);                                            \
        void *room = (void *)grown->items;                                       \
        if ((grown->count & (grown->count - 1)) == 0)                            \
            room = realloc(room, (2 * grown->count + 1) * sizeof *grown->items); \
        if (room) {                                                              \
            grown->items = room;                                                 \
            grown->items[grown->count++] = (__VA_ARGS__);                        \
        }                                                                        \
        room != NULL;                                                            \
    })

#define vector_remove(vector, index)                                \
    memmove(&(vector)->items[index], &(vector)->items[(index) + 1], \
            (--(vector)->count - (index)) * sizeof *(vector)->items)

#define vector_each(item, vector)                                                              \
    for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; \
         item++)
