/* Stream-ordered allocation. A pool reserves more than it hands out, and keeps what is freed. */
#pragma once

#include "cuda/sim/engine.h"
#include "cuda/sim/space.h"

#define POOL_STEP_BYTES ((size_t)32 << 20)

struct gauge {
    size_t now;
    size_t high;
};

static inline void gauge_set(struct gauge *gauge, size_t bytes)
{
    gauge->now = bytes;
    gauge->high = bytes > gauge->high ? bytes : gauge->high;
}

/* As the driver's high-water attributes are reset: only to 0, which means the present value. */
static inline CUresult gauge_reset(struct gauge *gauge, const cuuint64_t *value)
{
    REQUIRE(value && *value == 0, CUDA_ERROR_INVALID_VALUE);
    gauge->high = gauge->now;
    return CUDA_SUCCESS;
}

static inline CUmemPoolProps pool_properties(const struct device *device)
{
    return (CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = {CU_MEM_LOCATION_TYPE_DEVICE, device->ordinal}};
}

/* Part of a chunk that is allocated, or whose free a stream has yet to reach. */
struct piece {
    size_t offset;
    size_t bytes;
    struct op *freed_at; /* NULL while it is allocated */
};

struct chunk {
    struct mapping mapping;
    struct pool *pool;
    struct VECTOR(struct piece) pieces; /* by offset */
};

struct pool {
    struct pool *next;
    struct mapping model; /* what its chunks have in common */
    bool destroyed;       /* it lasts until its allocations are freed */
    size_t max_bytes;
    cuuint64_t threshold_bytes;
    struct gauge used, reserved;
    struct VECTOR(struct chunk *) chunks;
};

CUresult pool_new(struct device *device, size_t max_bytes, struct pool **ret);
CUresult pool_find(CUmemoryPool handle, struct pool **ret);
CUresult pool_allocate(struct pool *pool, size_t bytes, const struct stream *stream,
                       CUdeviceptr *ret);
CUresult pool_trim(struct pool *pool, size_t keep_bytes);

/* These take the mapping of kind MEMORY_POOL that holds the address. */
CUresult pool_free(struct mapping *mapping, CUdeviceptr address, struct op *after);
bool pool_find_range(const struct mapping *mapping, CUdeviceptr address, CUdeviceptr *start,
                     size_t *bytes);
CUmemoryPool pool_of(const struct mapping *mapping);

/* What a synchronising call does: trims each pool to its release threshold. */
void pool_release_spare(void);
