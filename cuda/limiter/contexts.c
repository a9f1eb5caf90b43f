#include "cuda/limiter/contexts.h"

#include "cuda/limiter/driver.h"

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

static CUresult destroy(CUresult (*call)(CUcontext), CUcontext context)
{
    struct account_ref account;
    bool known = account_find(context, &account);
    CUresult result = call(context);
    if (known && result == CUDA_SUCCESS)
        account_close(account);
    return result;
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
static CUresult end_primary(CUresult (*call)(CUdevice), CUdevice device)
{
    struct card *card;
    CUresult result = card_find(device, &card);
    if (result != CUDA_SUCCESS)
        return result;

    card_lock_primary(card);
    result = call(device);
    unsigned flags;
    int active;
    struct account_ref account;
    if (DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &active) == CUDA_SUCCESS && !active &&
        account_find_primary(card, &account))
        account_close(account);
    card_unlock_primary(card);
    return result;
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
