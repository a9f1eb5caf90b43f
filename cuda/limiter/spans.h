/* Finds records by address or handle, in logarithmic time. The caller keeps its threads apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The first member of a record, which stays the caller's. A handle is a span of size 1. */
struct span {
    uint64_t start;
    uint64_t size;
};

/* All zero when empty. */
struct spans {
    void *root;
};

/* False if it overlaps another, or the host is out of memory. */
bool spans_add(struct spans *spans, struct span *span);

/* A record that overlaps the range, or NULL. */
void *spans_find(const struct spans *spans, uint64_t start, uint64_t size);

/* The same, and removes it. */
void *spans_take(struct spans *spans, uint64_t start, uint64_t size);
