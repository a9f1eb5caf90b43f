#include "cuda/remote/client/contexts.h"

#include "cuda/exports.h"
#include "cuda/remote/client/call.h"
#include "cuda/remote/client/captures.h"
#include "cuda/remote/client/devices.h"
#include "cuda/remote/client/errands.h"
#include "cuda/remote/client/regions.h"
#include "cuda/remote/client/threads.h"
#include "cuda/remote/cuda_calls.h"

/* Attached to its handle. */
struct context {
    CUdevice device;
    _Atomic uint64_t id; /* a primary context that starts anew gets another */
    _Atomic int deferred_error;
    CUstream _Atomic own_stream;
};

static _Atomic uint64_t primaries[SLICE_MAX_CARDS];
static _Atomic uint64_t states[SLICE_MAX_CARDS]; /* as last read: see cuDevicePrimaryCtxGetState */
static _Atomic uint64_t newest[SLICE_MAX_SERVERS];
static _Atomic uint64_t last_id;

static struct context *find(uint64_t id)
{
    struct handle handle;
    return handle_is_of_kind(id, KIND_context) && handles_find(id, &handle) ? handle.data : NULL;
}

CUresult contexts_current(uint64_t *ret)
{
    TRY(devices_check());
    REQUIRE(thread_context(), CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(find(thread_context()), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    *ret = thread_context();
    return CUDA_SUCCESS;
}

CUresult contexts_of_stream(CUstream stream, uint64_t *ret)
{
    struct handle handle;

    if ((uintptr_t)stream <= (uintptr_t)CU_STREAM_PER_THREAD)
        return contexts_current(ret);
    TRY(devices_check());
    REQUIRE(handle_is_of_kind((uintptr_t)stream, KIND_stream) &&
                handles_find((uintptr_t)stream, &handle),
            CUDA_ERROR_INVALID_HANDLE);
    *ret = handle.root;
    return CUDA_SUCCESS;
}

bool context_has_both(CUevent event, CUstream stream)
{
    struct handle handle;
    uint64_t context;

    return handles_find((uintptr_t)event, &handle) && !contexts_of_stream(stream, &context) &&
           handle.root == context;
}

uint64_t contexts_any_on(int server)
{
    return find(newest[server]) ? newest[server] : 0;
}

/* The device's primary context, if this process has ever retained it; or 0. */
static uint64_t primary_of(CUdevice device)
{
    return devices_find(device) ? primaries[device] : 0;
}

_Atomic int *contexts_deferred_error(uint64_t id, struct link *link)
{
    struct context *context = find(id);
    return context ? &context->deferred_error : &link->deferred_error;
}

CUresult contexts_own_stream(uint64_t id, CUstream *ret)
{
    struct context *context = find(id);

    REQUIRE(context, CUDA_ERROR_INVALID_CONTEXT);
    if ((*ret = context->own_stream))
        return CUDA_SUCCESS;
    TRY(cuCtxPushCurrent_v2((CUcontext)id));
    CUresult result = cuStreamCreate(ret, CU_STREAM_NON_BLOCKING);
    cuCtxPopCurrent_v2(NULL);
    context->own_stream = *ret;
    return result;
}

static CUresult adopt(CUcontext handle, CUdevice device)
{
    struct context *context = malloc(sizeof *context);

    REQUIRE(context, CUDA_ERROR_OUT_OF_MEMORY);
    *context = (struct context){device, ++last_id};
    handles_attach((uintptr_t)handle, context);
    newest[handle_server((uintptr_t)handle)] = (uintptr_t)handle;
    return CUDA_SUCCESS;
}

static void forget_what_it_had(uint64_t context)
{
    struct link *link = servers_link(handle_server(context));

    errands_forget_context(context);
    regions_forget_context(context);
    captures_forget_context(context);
    link_forget_habits(link);
    link->faulted = false;
}

/* A state is its flags, then these two bits, and then a count of changes. */
#define STATE_IS_ACTIVE (UINT64_C(1) << 32)
#define STATE_IS_KNOWN (UINT64_C(1) << 33)

static void forget_state(CUdevice device)
{
    uint64_t state = states[device];

    while (!atomic_compare_exchange_weak(&states[device], &state,
                                         (state | (2 * STATE_IS_KNOWN - 1)) + 1))
        continue;
}

/* PyTorch asks this around each operator. */
CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    if (devices_check() || !devices_find(dev) || !flags || !active)
        return wire_cuDevicePrimaryCtxGetState(dev, flags, active);

    uint64_t state = states[dev];
    if (state & STATE_IS_KNOWN) {
        *flags = (unsigned)state;
        *active = (state & STATE_IS_ACTIVE) != 0;
        return CUDA_SUCCESS;
    }
    TRY(wire_cuDevicePrimaryCtxGetState(dev, flags, active));
    atomic_compare_exchange_strong(
        &states[dev], &state, state | STATE_IS_KNOWN | (*active ? STATE_IS_ACTIVE : 0) | *flags);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice dev, unsigned flags)
{
    TRY(wire_cuDevicePrimaryCtxSetFlags_v2(dev, flags));
    forget_state(dev);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    TRY(wire_cuDevicePrimaryCtxRetain(pctx, dev));
    forget_state(dev);
    primaries[dev] = (uintptr_t)*pctx;
    return adopt(*pctx, dev);
}

static CUresult leave_primary(CUdevice device, bool resets)
{
    uint64_t id = primary_of(device);
    int ended;

    TRY(wire_leave_primary(device, (CUcontext)id, resets, &ended));
    forget_state(device);
    if (ended && id) {
        handles_drop_children(id);
        forget_what_it_had(id);
        *find(id) = (struct context){device, ++last_id};
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev)
{
    return leave_primary(dev, false);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice dev)
{
    return leave_primary(dev, true);
}

CUresult cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                        CUdevice dev)
{
    if (ctxCreateParams && (ctxCreateParams->numExecAffinityParams || ctxCreateParams->cigParams))
        return call_unsupported("cuCtxCreate with an affinity or a graphics context");
    TRY(wire_create_context(pctx, flags, dev));
    TRY(adopt(*pctx, dev));
    return cuCtxPushCurrent_v2(*pctx);
}

CUresult cuCtxCreate_v3(CUcontext *pctx, CUexecAffinityParam *paramsArray, int numParams,
                        unsigned flags, CUdevice dev)
{
    return cuCtxCreate_v4(pctx, &(CUctxCreateParams){paramsArray, numParams}, flags, dev);
}

CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    return cuCtxCreate_v4(pctx, NULL, flags, dev);
}

CUresult cuCtxDestroy_v2(CUcontext ctx)
{
    TRY(wire_destroy_context(ctx));
    forget_what_it_had((uintptr_t)ctx);
    this_thread.depth -= thread_context() == (uintptr_t)ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext ctx)
{
    TRY(devices_check());
    REQUIRE(ctx, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(find((uintptr_t)ctx), CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(this_thread.depth < THREAD_MOST_CONTEXTS, CUDA_ERROR_OUT_OF_MEMORY);
    this_thread.contexts[this_thread.depth++] = (uintptr_t)ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *pctx)
{
    TRY(devices_check());
    REQUIRE(this_thread.depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (pctx)
        *pctx = (CUcontext)thread_context();
    this_thread.depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    TRY(devices_check());
    REQUIRE(!ctx || find((uintptr_t)ctx), CUDA_ERROR_INVALID_CONTEXT);
    this_thread.depth -= this_thread.depth > 0;
    if (ctx)
        this_thread.contexts[this_thread.depth++] = (uintptr_t)ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    TRY(devices_check());
    REQUIRE(pctx, CUDA_ERROR_INVALID_VALUE);
    *pctx = (CUcontext)thread_context();
    return CUDA_SUCCESS;
}

static CUresult given_or_current(CUcontext given, const void *output, struct context **ret)
{
    uint64_t id = (uintptr_t)given;

    TRY(given ? devices_check() : contexts_current(&id));
    REQUIRE((*ret = find(id)), CUDA_ERROR_INVALID_CONTEXT);
    return output ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx)
{
    struct context *context;

    TRY(given_or_current(ctx, device, &context));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    struct context *context;

    TRY(given_or_current(ctx, ctxId, &context));
    *ctxId = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext ctx)
{
    TRY(given_or_current(ctx, "", &(struct context *){0}));
    return wire_synchronize_context(ctx);
}

static bool is_elsewhere(CUcontext peer)
{
    return thread_context() && find((uintptr_t)peer) &&
           handle_server((uintptr_t)peer) != handle_server(thread_context());
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags)
{
    REQUIRE(!is_elsewhere(peerContext), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    return wire_cuCtxEnablePeerAccess(peerContext, Flags);
}

CUresult cuCtxDisablePeerAccess(CUcontext peerContext)
{
    REQUIRE(!is_elsewhere(peerContext), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    return wire_cuCtxDisablePeerAccess(peerContext);
}

SAME_AS(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2);
SAME_AS(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2);
SAME_AS(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2);
SAME_AS(cuCtxDestroy, cuCtxDestroy_v2);
SAME_AS(cuCtxPushCurrent, cuCtxPushCurrent_v2);
SAME_AS(cuCtxPopCurrent, cuCtxPopCurrent_v2);
