#include "lib/base/vec.h"

/* No capacity is stored: an array has room for its count, rounded up to a power of two. */
void *vec_grow(void *items, size_t count, size_t size)
{
    if ((count & (count - 1)) == 0)
        items = xreallocarray(items, count ? 2 * count : 1, size);
    memset((char *)items + count * size, 0, size);
    return items;
}

size_t vec_close_gap(void *items, size_t count, size_t size, size_t index)
{
    char *gap = (char *)items + index * size;

    memmove(gap, gap + size, (count - index - 1) * size);
    return count - 1;
}
