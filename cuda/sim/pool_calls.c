/* The calls that choose, use and describe pools. */

#include "cuda/sim/graph_memory.h"
#include "cuda/sim/pool.h"
#include "cuda/sim/stream.h"

#define ON_POOL(handle, expression) WITH(pool, pool_find, handle, expression)

static CUresult allocate(struct pool *pool, size_t bytes, struct stream *stream, CUdeviceptr *ret)
{
    REQUIRE(bytes > 0, ANSWER(ret, 0));
    REQUIRE(ret, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(bytes <= MAX_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
    if (!stream->capture)
        return pool_allocate(pool, bytes, stream, ret);

    struct work *work;
    CUDA_MEM_ALLOC_NODE_PARAMS_v2 params = {pool_properties(pool->model.device), .bytesize = bytes};
    TRY(graph_memory_alloc_work(&params, &work));
    *ret = params.dptr;
    return stream_submit(stream, work);
}

static CUresult find_default(struct device *device, struct pool **ret)
{
    if (!device->default_pool)
        TRY(pool_new(device, 0, &device->default_pool));
    return ANSWER(ret, device->default_pool);
}

static CUresult find_current(struct device *device, struct pool **ret)
{
    return device->current_pool ? ANSWER(ret, device->current_pool) : find_default(device, ret);
}

TWINS(cuMemAllocAsync, _ptsz, (CUdeviceptr * ret, size_t bytes, CUstream handle),
      ON_STREAM(handle, WITH(pool, find_current, stream->context->device,
                             allocate(pool, bytes, stream, ret))));
TWINS(cuMemAllocFromPoolAsync, _ptsz,
      (CUdeviceptr * ret, size_t bytes, CUmemoryPool from, CUstream handle),
      ON_STREAM(handle, ON_POOL(from, allocate(pool, bytes, stream, ret))));

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool_out, CUdevice dev)
{
    return ON_DEVICE(dev, find_default, (struct pool **)pool_out);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice dev)
{
    return ON_DEVICE(dev, find_current, (struct pool **)pool);
}

static CUresult set_current(struct device *device, CUmemoryPool handle)
{
    struct pool *pool;
    TRY(pool_find(handle, &pool));
    REQUIRE(pool->model.device == device, CUDA_ERROR_INVALID_VALUE);
    device->current_pool = pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice dev, CUmemoryPool pool)
{
    return ON_DEVICE(dev, set_current, pool);
}

/* Pools of host or managed memory are not simulated. */
static CUresult check_place(const CUmemLocation *location, CUmemAllocationType type)
{
    REQUIRE(location && location->type != CU_MEM_LOCATION_TYPE_INVALID &&
                type != CU_MEM_ALLOCATION_TYPE_INVALID,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(location->type == CU_MEM_LOCATION_TYPE_DEVICE && type == CU_MEM_ALLOCATION_TYPE_PINNED,
            CUDA_ERROR_NOT_SUPPORTED);
    return CUDA_SUCCESS;
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool_out, CUmemLocation *location,
                                CUmemAllocationType type)
{
    TRY(check_place(location, type));
    return cuDeviceGetDefaultMemPool(pool_out, location->id);
}

CUresult cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    TRY(check_place(location, type));
    return cuDeviceGetMemPool(pool, location->id);
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    TRY(check_place(location, type));
    return cuDeviceSetMemPool(location->id, pool);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    REQUIRE(pool && poolProps, CUDA_ERROR_INVALID_VALUE);
    TRY(check_place(&poolProps->location, poolProps->allocType));
    REQUIRE(poolProps->handleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
    return ON_DEVICE(poolProps->location.id, pool_new, poolProps->maxSize, (struct pool **)pool);
}

static CUresult destroy(struct pool *pool)
{
    struct device *device = pool->model.device;
    REQUIRE(pool != device->default_pool, CUDA_ERROR_INVALID_VALUE);
    if (device->current_pool == pool)
        device->current_pool = NULL;
    pool->destroyed = true;
    return pool_trim(pool, 0);
}

CUresult cuMemPoolDestroy(CUmemoryPool handle)
{
    return LOCKED(ON_POOL(handle, destroy(pool)));
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t minBytesToKeep)
{
    return LOCKED(ON_POOL(handle, pool_trim(pool, minBytesToKeep)));
}

static CUresult get_attribute(const struct pool *pool, CUmemPool_attribute attribute,
                              cuuint64_t *ret)
{
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return ANSWER(ret, pool->threshold_bytes);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return ANSWER(ret, pool->reserved.now);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return ANSWER(ret, pool->reserved.high);
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return ANSWER(ret, pool->used.now);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return ANSWER(ret, pool->used.high);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attr, void *value)
{
    return LOCKED(ON_POOL(handle, get_attribute(pool, attr, value)));
}

static CUresult set_attribute(struct pool *pool, CUmemPool_attribute attribute,
                              const cuuint64_t *value)
{
    REQUIRE(value, CUDA_ERROR_INVALID_VALUE);
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        pool->threshold_bytes = *value;
        return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return gauge_reset(&pool->reserved, value);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return gauge_reset(&pool->used, value);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attr, void *value)
{
    return LOCKED(ON_POOL(handle, set_attribute(pool, attr, value)));
}

static CUresult set_access(struct pool *pool, const CUmemAccessDesc *access, size_t count)
{
    TRY(space_grant(&pool->model, access, count));
    vector_each(chunk, &pool->chunks)
        TRY(space_grant(&(*chunk)->mapping, access, count));
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *map, size_t count)
{
    return LOCKED(ON_POOL(handle, set_access(pool, map, count)));
}
