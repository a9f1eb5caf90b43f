/* Contexts, and each thread's stack of them. */

#include "cuda/sim/capture.h"
#include "cuda/sim/pool.h"

#define LEAST_CONTEXT_BYTES (300 * SIM_MIB)
#define CONTEXT_BYTES_PER_THREAD 2048 /* an H100 takes 2030 */
#define STACK_SIZE 64

static __thread struct context *stack[STACK_SIZE];
static __thread int depth;
static struct context *contexts;

static struct context *top(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

static CUresult check_alive(const struct context *context)
{
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->alive ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_fault(struct context *context)
{
    const struct sim_faults *faults = &context->device->seat.file.page->faults;
    if (context->fault == CUDA_SUCCESS && faults->lost)
        context->fault = CUDA_ERROR_LAUNCH_FAILED;
    if (context->fault == CUDA_SUCCESS && faults->ecc_errors > context->ecc_errors_at_start)
        context->fault = CUDA_ERROR_ECC_UNCORRECTABLE;
    return context->fault;
}

CUresult context_find(CUcontext handle, struct context **ret)
{
    *ret = handle ? (struct context *)handle : top();
    TRY(check_alive(*ret));
    return context_fault(*ret);
}

void contexts_drain(void)
{
    for (struct context *context = contexts; context; context = context->next)
        if (context->alive)
            engine_drain(context);
}

static int64_t size_of(const struct context *context)
{
    return sim_max(device_resident_threads(context->device) * CONTEXT_BYTES_PER_THREAD,
                   LEAST_CONTEXT_BYTES);
}

static CUresult start(struct context *context)
{
    static uint64_t contexts_seen;
    struct sim_seat *seat = &context->device->seat;
    TRY(context->device->fault);
    REQUIRE(!seat->file.page->faults.lost, CUDA_ERROR_DEVICE_UNAVAILABLE);
    REQUIRE(sim_seat_take(seat, size_of(context)), CUDA_ERROR_OUT_OF_MEMORY);
    context->channel = sim_seat_open_channel(seat);
    if (context->channel == 0) {
        sim_seat_give_back(seat, size_of(context));
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (context->id == 0) {
        context->next = contexts;
        contexts = context;
    }
    context->alive = true;
    context->id = ++contexts_seen;
    context->fault = CUDA_SUCCESS;
    context->ecc_errors_at_start = seat->file.page->faults.ecc_errors;
    context->peers = 0;
    context->cache_preference = CU_FUNC_CACHE_PREFER_NONE;
    context->limits = DEFAULT_LIMITS;
    return CUDA_SUCCESS;
}

static void end(struct context *context)
{
    engine_drain(context);
    if (!context->alive)
        return;
    context->alive = false;
    engine_stop(context);
    object_destroy_all(context);
    sim_seat_close_channel(&context->device->seat, context->channel);
    sim_seat_give_back(&context->device->seat, size_of(context) + context->limits.extra_bytes);
}

static CUresult create(CUcontext *ret, unsigned flags, CUdevice ordinal)
{
    struct device *device;
    CUresult result = driver_device(ordinal, &device);
    if (result != CUDA_SUCCESS)
        return result;
    if (!ret || (flags & ~(unsigned)CU_CTX_FLAGS_MASK))
        return CUDA_ERROR_INVALID_VALUE;

    struct context *context = depth < STACK_SIZE ? malloc(sizeof *context) : NULL;
    if (!context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *context = (struct context){.device = device, .flags = flags};
    result = start(context);
    if (result != CUDA_SUCCESS) {
        free(context);
        return result;
    }
    stack[depth++] = context;
    *ret = (CUcontext)context;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    return LOCKED(create(pctx, flags, dev));
}
SAME_AS(cuCtxCreate, cuCtxCreate_v2);

CUresult cuCtxCreate_v3(CUcontext *pctx, CUexecAffinityParam *paramsArray, int numParams,
                        unsigned flags, CUdevice dev)
{
    if (paramsArray && numParams > 0)
        return CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
    return cuCtxCreate_v2(pctx, flags, dev);
}

CUresult cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                        CUdevice dev)
{
    CUctxCreateParams params = ctxCreateParams ? *ctxCreateParams : (CUctxCreateParams){0};
    if (params.cigParams)
        return CUDA_ERROR_NOT_SUPPORTED;
    return cuCtxCreate_v3(pctx, params.execAffinityParams, params.numExecAffinityParams, flags,
                          dev);
}

static CUresult destroy(struct context *context)
{
    if (!context)
        return CUDA_ERROR_INVALID_VALUE;
    if (!context->alive || context == &context->device->primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    end(context);
    if (top() == context)
        depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext ctx)
{
    return LOCKED(destroy((struct context *)ctx));
}
SAME_AS(cuCtxDestroy, cuCtxDestroy_v2);

/* With no cuCtxAttach, a context has one user. */
CUresult cuCtxDetach(CUcontext ctx)
{
    struct context *context = (struct context *)ctx;
    return LOCKED(context == top() ? destroy(context) : CUDA_ERROR_INVALID_CONTEXT);
}

static CUresult push(struct context *context)
{
    if (!context || depth == STACK_SIZE)
        return CUDA_ERROR_INVALID_VALUE;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext ctx)
{
    return LOCKED(push((struct context *)ctx));
}
SAME_AS(cuCtxPushCurrent, cuCtxPushCurrent_v2);

static CUresult get_current(CUcontext *ret)
{
    if (!ret)
        return CUDA_ERROR_INVALID_VALUE;
    *ret = (CUcontext)top();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    return LOCKED(get_current(pctx));
}

static CUresult pop(CUcontext *ret)
{
    if (depth == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    get_current(ret);
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *pctx)
{
    return LOCKED(pop(pctx));
}
SAME_AS(cuCtxPopCurrent, cuCtxPopCurrent_v2);

static CUresult set_current(struct context *context)
{
    pop(NULL);
    return context ? push(context) : CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    return LOCKED(set_current((struct context *)ctx));
}

static CUresult get_device(const struct context *context, CUdevice *ret)
{
    CUresult result = ret ? check_alive(context) : CUDA_ERROR_INVALID_VALUE;
    if (result == CUDA_SUCCESS)
        *ret = context->device->ordinal;
    return result;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx)
{
    return LOCKED(get_device(ctx ? (struct context *)ctx : top(), device));
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

static CUresult synchronize(CUcontext handle)
{
    struct context *context;
    TRY(context_find(handle, &context));
    TRY(capture_forbid_in(context));
    engine_drain(context);
    pool_release_spare();
    return context_fault(context);
}

CUresult cuCtxSynchronize_v2(CUcontext ctx)
{
    return LOCKED(synchronize(ctx));
}

CUresult cuCtxSynchronize(void)
{
    return cuCtxSynchronize_v2(NULL);
}

static CUresult retain_primary(struct device *device, CUcontext *ret)
{
    if (!ret)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = device->primary.alive ? CUDA_SUCCESS : start(&device->primary);
    if (result == CUDA_SUCCESS) {
        device->primary_users++;
        *ret = (CUcontext)&device->primary;
    }
    return result;
}

static CUresult release_primary(struct device *device)
{
    if (device->primary_users == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--device->primary_users == 0)
        end(&device->primary);
    return CUDA_SUCCESS;
}

/* Its users keep their references. */
static CUresult reset_primary(struct device *device)
{
    end(&device->primary);
    return CUDA_SUCCESS;
}

static CUresult get_primary_state(const struct device *device, unsigned *flags, int *active)
{
    if (!flags || !active)
        return CUDA_ERROR_INVALID_VALUE;
    *flags = device->primary.flags;
    *active = device->primary.alive;
    return CUDA_SUCCESS;
}

static CUresult set_primary_flags(struct device *device, unsigned flags)
{
    if (flags & ~(unsigned)CU_CTX_FLAGS_MASK)
        return CUDA_ERROR_INVALID_VALUE;
    device->primary.flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    return ON_DEVICE(dev, retain_primary, pctx);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev)
{
    return ON_DEVICE(dev, release_primary);
}
SAME_AS(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2);

CUresult cuDevicePrimaryCtxReset_v2(CUdevice dev)
{
    return ON_DEVICE(dev, reset_primary);
}
SAME_AS(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2);

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    return ON_DEVICE(dev, get_primary_state, flags, active);
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice dev, unsigned flags)
{
    return ON_DEVICE(dev, set_primary_flags, flags);
}
SAME_AS(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2);
