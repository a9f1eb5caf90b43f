/* What handles point to. A handle is looked up before it is used, so a stale one is an error. */
#pragma once

#include <stddef.h>

struct context;

/* Its address tells one type from another. */
struct object_type {
    void (*release)(void *object); /* frees what the object holds, but not the object; optional */
};

/* The first member of each. */
struct object {
    const struct object_type *type;
    struct context *context; /* whose end destroys it, or NULL */
    struct object *next, **link;
};

/* Returns `size` bytes, zero after the header, or NULL. */
void *object_new(const struct object_type *type, size_t size, struct context *context);

/* NULL unless the handle is that of a live object of this type. */
void *object_find(const struct object_type *type, const void *handle);

void object_destroy(void *handle);

/* Newest first, so an object may own older ones. */
void object_destroy_all(struct context *context);
