#include "cuda/limiter/contexts.h"

#include "cuda/limiter/caches.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/marks.h"

static CUresult begin_create(CUdevice device, struct account_ref *ret)
{
    struct card *card;
    CUresult result = card_find(device, &card);
    return result == CUDA_SUCCESS ? account_open(card, false, ret) : result;
}

static CUresult end_create(struct account_ref account, const CUcontext *context, CUresult result)
{
    if (result == CUDA_SUCCESS)
        account_set_context(account, *context);
    else
        account_close(account);
    return result;
}

/* The versions of cuCtxCreate differ only in arguments that are not our concern. */
#define CREATE(context, device, call)                                       \
    ({                                                                      \
        struct account_ref account;                                         \
        CUresult begun = begin_create(device, &account);                    \
        begun == CUDA_SUCCESS ? end_create(account, context, call) : begun; \
    })

CUresult cuCtxCreate(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    return CREATE(pctx, dev, DRIVER(cuCtxCreate)(pctx, flags, dev));
}

CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    return CREATE(pctx, dev, DRIVER(cuCtxCreate_v2)(pctx, flags, dev));
}

CUresult cuCtxCreate_v3(CUcontext *pctx, CUexecAffinityParam *paramsArray, int numParams,
                        unsigned flags, CUdevice dev)
{
    return CREATE(pctx, dev, DRIVER(cuCtxCreate_v3)(pctx, paramsArray, numParams, flags, dev));
}

CUresult cuCtxCreate_v4(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                        CUdevice dev)
{
    return CREATE(pctx, dev, DRIVER(cuCtxCreate_v4)(pctx, ctxCreateParams, flags, dev));
}

/* From before graphics needed no context of its own kind. Their headers need other headers. */
#pragma GCC visibility push(default)
CUresult cuGLCtxCreate(CUcontext *pctx, unsigned flags, CUdevice dev);
CUresult cuGLCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev);
CUresult cuVDPAUCtxCreate(CUcontext *pctx, unsigned flags, CUdevice dev, uint32_t vdp, void *find);
CUresult cuVDPAUCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev, uint32_t vdp,
                             void *find);
#pragma GCC visibility pop

CUresult cuGLCtxCreate(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    return CREATE(pctx, dev, DRIVER(cuGLCtxCreate)(pctx, flags, dev));
}

CUresult cuGLCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    return CREATE(pctx, dev, DRIVER(cuGLCtxCreate_v2)(pctx, flags, dev));
}

CUresult cuVDPAUCtxCreate(CUcontext *pctx, unsigned flags, CUdevice dev, uint32_t vdp, void *find)
{
    return CREATE(pctx, dev, DRIVER(cuVDPAUCtxCreate)(pctx, flags, dev, vdp, find));
}

CUresult cuVDPAUCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev, uint32_t vdp,
                             void *find)
{
    return CREATE(pctx, dev, DRIVER(cuVDPAUCtxCreate_v2)(pctx, flags, dev, vdp, find));
}

static CUresult destroy(CUresult (*call)(CUcontext), CUcontext context)
{
    struct account_ref account;
    bool known = account_find(context, &account);
    marks_forget(context);
    CUresult result = call(context);
    if (known && result == CUDA_SUCCESS)
        account_close(account);
    return caches_settle(result);
}

CUresult cuCtxDestroy(CUcontext ctx)
{
    return destroy(DRIVER(cuCtxDestroy), ctx);
}

CUresult cuCtxDestroy_v2(CUcontext ctx)
{
    return destroy(DRIVER(cuCtxDestroy_v2), ctx);
}

/* It takes only the current context, which stays current unless this was its last user. */
CUresult cuCtxDetach(CUcontext ctx)
{
    struct account_ref account;
    bool known = account_find(ctx, &account);
    marks_forget(ctx);
    CUresult result = DRIVER(cuCtxDetach)(ctx);

    CUcontext current;
    if (known && result == CUDA_SUCCESS && DRIVER(cuCtxGetCurrent)(&current) == CUDA_SUCCESS &&
        current != ctx)
        account_close(account);
    return result;
}

static CUresult retain_primary(struct card *card, CUcontext *context, CUdevice device)
{
    struct account_ref account;
    bool running = account_find_primary(card, &account);
    CUresult result = running ? CUDA_SUCCESS : account_open(card, true, &account);
    if (result != CUDA_SUCCESS)
        return result;

    result = DRIVER(cuDevicePrimaryCtxRetain)(context, device);
    return running && result != CUDA_SUCCESS ? result : end_create(account, context, result);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    struct card *card;
    CUresult result = card_find(dev, &card);
    if (result != CUDA_SUCCESS)
        return result;

    card_lock_primary(card);
    result = retain_primary(card, pctx, dev);
    card_unlock_primary(card);
    return result;
}

/* The driver also counts users that we never see, so ask it whether the context has ended. */
static void close_primary_if_ended(struct card *card)
{
    unsigned flags;
    int active;
    struct account_ref account;
    card_lock_primary(card);
    if (account_find_primary(card, &account) &&
        DRIVER(cuDevicePrimaryCtxGetState)(card_device(card), &flags, &active) == CUDA_SUCCESS &&
        !active)
        account_close(account);
    card_unlock_primary(card);
}

static CUresult end_primary(CUresult (*call)(CUdevice), CUdevice device)
{
    struct card *card;
    CUresult result = card_find(device, &card);
    if (result != CUDA_SUCCESS)
        return result;

    card_lock_primary(card);
    marks_forget(NULL);
    result = call(device);
    close_primary_if_ended(card);
    card_unlock_primary(card);
    return caches_settle(result);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    return end_primary(DRIVER(cuDevicePrimaryCtxRelease), dev);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev)
{
    return end_primary(DRIVER(cuDevicePrimaryCtxRelease_v2), dev);
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev)
{
    return end_primary(DRIVER(cuDevicePrimaryCtxReset), dev);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice dev)
{
    return end_primary(DRIVER(cuDevicePrimaryCtxReset_v2), dev);
}

/* A green context is a part of the primary one, which it retains. */
CUresult cuGreenCtxCreate(CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev, unsigned flags)
{
    CUcontext primary;
    CUresult result = cuDevicePrimaryCtxRetain(&primary, dev);
    if (result != CUDA_SUCCESS)
        return result;
    result = DRIVER(cuGreenCtxCreate)(phCtx, desc, dev, flags);
    cuDevicePrimaryCtxRelease_v2(dev);
    return result;
}

/* No call tells which device a green context is on. */
CUresult cuGreenCtxDestroy(CUgreenCtx hCtx)
{
    int count = 0;
    struct card *card;
    marks_forget(NULL);
    CUresult result = DRIVER(cuGreenCtxDestroy)(hCtx);
    DRIVER(cuDeviceGetCount)(&count);
    for (CUdevice device = 0; device < count; device++)
        if (card_find(device, &card) == CUDA_SUCCESS)
            close_primary_if_ended(card);
    return result;
}

/*
 * A working context that we did not see start is a green one, which draws on the primary context,
 * or was made through a private interface. The primary context's account pays for it.
 */
static CUresult adopt_current(CUcontext context, struct account_ref *ret)
{
    size_t free_bytes;
    size_t total_bytes;
    CUdevice device;
    struct card *card;
    CUresult result = DRIVER(cuMemGetInfo_v2)(&free_bytes, &total_bytes);
    if (result == CUDA_SUCCESS)
        result = DRIVER(cuCtxGetDevice)(&device);
    if (result == CUDA_SUCCESS)
        result = card_find(device, &card);
    if (result != CUDA_SUCCESS)
        return result;

    card_lock_primary(card);
    if (!account_find_primary(card, ret)) {
        result = account_open(card, true, ret);
        if (result == CUDA_SUCCESS)
            account_set_context(*ret, context);
    }
    card_unlock_primary(card);
    return result;
}

CUresult context_current_account(struct account_ref *ret)
{
    CUcontext context;
    CUresult result = DRIVER(cuCtxGetCurrent)(&context);
    if (result != CUDA_SUCCESS || account_find(context, ret))
        return result;
    return adopt_current(context, ret);
}

CUresult context_card_of_stream(CUstream stream, struct card **ret)
{
    CUcontext context;
    struct account_ref account;
    CUresult result = DRIVER(cuStreamGetCtx)(stream, &context);
    if (result == CUDA_SUCCESS && !account_find(context, &account)) {
        result = DRIVER(cuCtxPushCurrent_v2)(context);
        if (result != CUDA_SUCCESS)
            return result;
        result = adopt_current(context, &account);
        DRIVER(cuCtxPopCurrent_v2)(&context);
    }
    if (result == CUDA_SUCCESS)
        *ret = account.card;
    return result;
}
