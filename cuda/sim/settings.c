/* What can be asked of a context and set in it: limits, peers and the like. */

#include "cuda/sim/store.h"

#define MAX_STACK_BYTES (512 * 1024)

static int64_t bytes_for(const struct limits *limits, const struct device *device)
{
    const size_t threads = (size_t)device_resident_threads(device);
    size_t bytes = limits->stack_bytes * threads + limits->printf_bytes + limits->heap_bytes;
    return (int64_t)round_up(bytes, PAGE_BYTES);
}

static size_t *limit_in(struct limits *limits, CUlimit limit)
{
    switch (limit) {
    case CU_LIMIT_STACK_SIZE:
        return &limits->stack_bytes;
    case CU_LIMIT_PRINTF_FIFO_SIZE:
        return &limits->printf_bytes;
    case CU_LIMIT_MALLOC_HEAP_SIZE:
        return &limits->heap_bytes;
    default:
        return NULL;
    }
}

CUresult context_set_limit(struct context *context, CUlimit limit, size_t value)
{
    struct sim_seat *seat = &context->device->seat;
    struct limits limits = context->limits;
    size_t *setting = limit_in(&limits, limit);
    REQUIRE(setting, CUDA_ERROR_UNSUPPORTED_LIMIT);
    REQUIRE(limit != CU_LIMIT_STACK_SIZE || value <= MAX_STACK_BYTES, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(value <= MAX_BYTES, CUDA_ERROR_OUT_OF_MEMORY);

    *setting = value;
    limits.extra_bytes = sim_max(
        bytes_for(&limits, context->device) - bytes_for(&DEFAULT_LIMITS, context->device), 0);
    int64_t growth = limits.extra_bytes - context->limits.extra_bytes;
    REQUIRE(growth <= 0 || sim_seat_take(seat, growth), CUDA_ERROR_OUT_OF_MEMORY);
    sim_seat_give_back(seat, -growth);
    context->limits = limits;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    return IN_CONTEXT(context_set_limit(context, limit, value));
}

static CUresult get_limit(struct context *context, CUlimit limit, size_t *ret)
{
    const size_t *setting = limit_in(&context->limits, limit);
    return setting ? ANSWER(ret, *setting) : CUDA_ERROR_UNSUPPORTED_LIMIT;
}

CUresult cuCtxGetLimit(size_t *pvalue, CUlimit limit)
{
    return IN_CONTEXT(get_limit(context, limit, pvalue));
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    return IN_CONTEXT(ANSWER(flags, context->flags));
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    return LOCKED(WITH(context, context_find, ctx, ANSWER(ctxId, context->id)));
}

CUresult cuCtxGetCacheConfig(CUfunc_cache *pconfig)
{
    return IN_CONTEXT(ANSWER(pconfig, context->cache_preference));
}

CUresult cuCtxSetCacheConfig(CUfunc_cache config)
{
    REQUIRE((unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL, CUDA_ERROR_INVALID_VALUE);
    return IN_CONTEXT((CUresult)(context->cache_preference = config, CUDA_SUCCESS));
}

/* The cards have no stream priorities. */
CUresult cuCtxGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    return IN_CONTEXT(
        (CUresult)(STORE(leastPriority, 0), STORE(greatestPriority, 0), CUDA_SUCCESS));
}

static CUresult set_peer(struct context *context, CUcontext handle, bool enabled)
{
    struct context *peer;
    REQUIRE(handle, CUDA_ERROR_INVALID_CONTEXT);
    TRY(context_find(handle, &peer));
    REQUIRE(cards_are_linked(context->device->seat.card, peer->device->seat.card),
            CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    if (enabled == ((context->peers & device_bit(peer->device)) != 0))
        return enabled ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
                       : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    context->peers ^= device_bit(peer->device);
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags)
{
    return IN_CONTEXT(Flags ? CUDA_ERROR_INVALID_VALUE : set_peer(context, peerContext, true));
}

CUresult cuCtxDisablePeerAccess(CUcontext peerContext)
{
    return IN_CONTEXT(set_peer(context, peerContext, false));
}
