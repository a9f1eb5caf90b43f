/* Linear memory. Call these under the driver's lock. */
#pragma once

#include "cuda/sim/driver.h"

struct allocation {
    CUdeviceptr address;
    size_t bytes;
    bool blank; /* known to be all zero, so that clearing it again costs the host nothing */
    struct region *region;
    struct allocation *next, **link; /* in its context's list */
};

/* The allocation that holds this address, or NULL. */
struct allocation *memory_find(CUdeviceptr address);

void memory_free_all(struct context *context);
