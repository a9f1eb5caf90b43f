/* Memory that belongs to a context, and goes with it. */
#pragma once

#include "cuda/sim/space.h"

#define MEMORY_ALIGNMENT 512

struct allocation {
    struct object object;
    struct mapping mapping;
    struct region *region;
};

/* Takes it from the context's card. Free it with object_destroy. */
CUresult memory_allocate(struct context *context, size_t bytes, enum memory_kind kind,
                         struct allocation **ret);
