/* Hooks that show the slice in place of the card. The driver is asked first, for its errors. */

#include <limits.h>

#include "cuda/limiter/caches.h"
#include "cuda/limiter/contexts.h"
#include "cuda/limiter/driver.h"

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
    struct account_ref account;
    struct card_view view;
    CUresult result = caches_settle(DRIVER(cuMemGetInfo_v2)(free, total));
    if (result == CUDA_SUCCESS)
        result = context_current_account(&account);
    if (result == CUDA_SUCCESS)
        result = card_view(account.card, &view);
    if (result != CUDA_SUCCESS)
        return result;

    if (free)
        *free = (size_t)view.free_bytes;
    if (total)
        *total = (size_t)view.total_bytes;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev)
{
    struct card *card;
    struct card_view view;
    CUresult result = DRIVER(cuDeviceTotalMem_v2)(bytes, dev);
    if (result == CUDA_SUCCESS)
        result = card_find(dev, &card);
    if (result == CUDA_SUCCESS)
        result = card_view(card, &view);
    if (result == CUDA_SUCCESS && bytes)
        *bytes = (size_t)view.total_bytes;
    return result;
}

static CUresult narrow(CUresult result, const size_t *bytes, unsigned *ret)
{
    if (result == CUDA_SUCCESS && ret)
        *ret = *bytes > UINT_MAX ? UINT_MAX : (unsigned)*bytes;
    return result;
}

CUresult cuMemGetInfo(unsigned *free, unsigned *total)
{
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    CUresult result = cuMemGetInfo_v2(&free_bytes, &total_bytes);
    narrow(result, &free_bytes, free);
    return narrow(result, &total_bytes, total);
}

CUresult cuDeviceTotalMem(unsigned *bytes, CUdevice dev)
{
    size_t total_bytes = 0;
    return narrow(cuDeviceTotalMem_v2(bytes ? &total_bytes : NULL, dev), &total_bytes, bytes);
}
