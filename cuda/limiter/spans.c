#include "cuda/limiter/spans.h"

#include <search.h>
#include <stddef.h>

static bool precedes(const struct span *a, const struct span *b)
{
    return a->start < b->start && a->size <= b->start - a->start;
}

static int compare(const void *a, const void *b)
{
    return precedes(a, b) ? -1 : precedes(b, a);
}

bool spans_add(struct spans *spans, struct span *span)
{
    struct span **node = tsearch(span, &spans->root, compare);
    return node && *node == span;
}

void *spans_find(const struct spans *spans, uint64_t start, uint64_t size)
{
    struct span **node = size ? tfind(&(struct span){start, size}, &spans->root, compare) : NULL;
    return node ? *node : NULL;
}

void *spans_take(struct spans *spans, uint64_t start, uint64_t size)
{
    struct span *span = spans_find(spans, start, size);
    if (span)
        tdelete(span, &spans->root, compare);
    return span;
}
