/* Hooks for memory pools and stream-ordered allocation. */

#include "cuda/limiter/pools.h"

#include <pthread.h>
#include <stdlib.h>

#include "cuda/limiter/caches.h"
#include "cuda/limiter/capture.h"
#include "cuda/limiter/contexts.h"
#include "cuda/limiter/spans.h"

struct pooled {
    struct span address;
    struct cache *cache;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct spans allocations;

/* One that we cannot remember is never seen freed, so its pool stays charged even if destroyed. */
static void remember(struct pooled *pooled)
{
    pthread_mutex_lock(&lock);
    if (!spans_add(&allocations, &pooled->address))
        free(pooled);
    pthread_mutex_unlock(&lock);
}

struct pooled *pools_begin_free(CUdeviceptr address)
{
    if (cards_inherited())
        return NULL;
    pthread_mutex_lock(&lock);
    struct pooled *pooled = spans_take(&allocations, address, 1);
    pthread_mutex_unlock(&lock);
    return pooled;
}

CUresult pools_end_free(struct pooled *pooled, CUresult result)
{
    if (pooled && result != CUDA_SUCCESS) {
        remember(pooled);
    } else if (pooled) {
        cache_drop(pooled->cache);
        free(pooled);
    }
    return result;
}

/* The driver does not tell where a pool is, so note it whenever the program is given one. */
static CUresult note_pool(CUresult result, const CUmemoryPool *pool, const CUmemLocation *location,
                          CUmemAllocationType type)
{
    if (result != CUDA_SUCCESS)
        return result;

    /* Managed memory goes to the card that uses it, which the first allocation will show. */
    bool on_device = location && location->type == CU_MEM_LOCATION_TYPE_DEVICE;
    if (!on_device && type != CU_MEM_ALLOCATION_TYPE_PINNED)
        return CUDA_SUCCESS;

    struct card *card = NULL;
    struct cache *cache;
    result = on_device ? card_find(location->id, &card) : CUDA_SUCCESS;
    return result == CUDA_SUCCESS ? cache_open(card, *pool, &cache) : result;
}

static CUresult note_device_pool(CUresult result, const CUmemoryPool *pool, CUdevice device)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    return note_pool(result, pool, &location, CU_MEM_ALLOCATION_TYPE_PINNED);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    CUresult result = DRIVER(cuMemPoolCreate)(pool, poolProps);
    if (result != CUDA_SUCCESS)
        return result;
    result = note_pool(result, pool, &poolProps->location, poolProps->allocType);
    if (result != CUDA_SUCCESS)
        DRIVER(cuMemPoolDestroy)(*pool);
    return result;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool_out, CUdevice dev)
{
    return note_device_pool(DRIVER(cuDeviceGetDefaultMemPool)(pool_out, dev), pool_out, dev);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice dev)
{
    return note_device_pool(DRIVER(cuDeviceGetMemPool)(pool, dev), pool, dev);
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool_out, CUmemLocation *location,
                                CUmemAllocationType type)
{
    CUresult result = DRIVER(cuMemGetDefaultMemPool)(pool_out, location, type);
    return note_pool(result, pool_out, location, type);
}

CUresult cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    return note_pool(DRIVER(cuMemGetMemPool)(pool, location, type), pool, location, type);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    return cache_destroy_pool(pool);
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t minBytesToKeep)
{
    return caches_settle(DRIVER(cuMemPoolTrimTo)(pool, minBytesToKeep));
}

/* A pool grows in steps of the driver's choosing, and this one did not fit. */
static void take_back(struct cache *cache, CUdeviceptr address, CUstream stream)
{
    CUstreamCaptureMode mode = capture_relax();
    DRIVER(cuMemFreeAsync)(address, stream);
    DRIVER(cuStreamSynchronize)(stream);
    capture_restore(mode);
    caches_trim(cache_card(cache));
}

static CUresult allocate(struct cache *cache, CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                         CUstream stream)
{
    struct growth growth;
    CUresult result =
        TRIMMING_IF_FULL(cache_card(cache), cache_begin_growth(cache, bytes, &growth));
    if (result != CUDA_SUCCESS)
        return result;

    result = DRIVER(cuMemAllocFromPoolAsync)(address, bytes, pool, stream);
    bool fits = cache_end_growth(growth);
    if (result != CUDA_SUCCESS || bytes == 0)
        return result;

    struct pooled *pooled = fits ? malloc(sizeof *pooled) : NULL;
    if (!pooled) {
        take_back(cache, *address, stream);
        *address = 0;
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *pooled = (struct pooled){{*address, 1}, cache};
    cache_hold(cache);
    remember(pooled);
    return CUDA_SUCCESS;
}

/* A captured allocation becomes a node of the graph, and is charged with it. */
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream)
{
    if (!pool || capture_diverts(hStream))
        return DRIVER(cuMemAllocFromPoolAsync)(dptr, bytesize, pool, hStream);

    struct card *card;
    struct cache *cache = cache_find(pool);
    CUresult result = cache ? CUDA_SUCCESS : context_card_of_stream(hStream, &card);
    if (!cache && result == CUDA_SUCCESS)
        result = cache_open(card, pool, &cache);
    return result == CUDA_SUCCESS ? allocate(cache, dptr, bytesize, pool, hStream) : result;
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                      CUstream hStream)
{
    return cuMemAllocFromPoolAsync(dptr, bytesize, pool, stream_of_thread(hStream));
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    if (capture_diverts(hStream))
        return DRIVER(cuMemAllocAsync)(dptr, bytesize, hStream);

    struct card *card;
    struct cache *cache;
    CUmemoryPool pool;
    CUresult result = context_card_of_stream(hStream, &card);
    if (result == CUDA_SUCCESS)
        result = DRIVER(cuDeviceGetMemPool)(&pool, card_device(card));
    if (result == CUDA_SUCCESS)
        result = cache_open(card, pool, &cache);
    return result == CUDA_SUCCESS ? allocate(cache, dptr, bytesize, pool, hStream) : result;
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    return cuMemAllocAsync(dptr, bytesize, stream_of_thread(hStream));
}
