/* Hooks for linear memory: reserve, call the driver, then commit or release. */

#include "cuda/limiter/allocations.h"
#include "cuda/limiter/caches.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/pools.h"
#include "cuda/limiter/report.h"

/* What current cards align rows to. The pitch that the driver returns settles the charge. */
#define LIKELY_ROW_ALIGNMENT 512

static CUresult end_allocation(struct reservation reservation, CUresult result,
                               CUdeviceptr *address, size_t bytes)
{
    if (result != CUDA_SUCCESS || bytes == 0) {
        account_release(reservation);
        return result;
    }
    result = account_commit(reservation, *address, (int64_t)bytes);
    if (result != CUDA_SUCCESS) {
        DRIVER(cuMemFree_v2)(*address);
        *address = 0;
    }
    return result;
}

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize)
{
    struct reservation reservation;
    CUresult result = allocation_begin(bytesize, &reservation);
    if (result != CUDA_SUCCESS)
        return result;
    result = DRIVER(cuMemAlloc_v2)(dptr, bytesize);
    return end_allocation(reservation, result, dptr, bytesize);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    struct reservation reservation;
    CUresult result = allocation_begin(bytesize, &reservation);
    if (result != CUDA_SUCCESS)
        return result;
    result = DRIVER(cuMemAllocManaged)(dptr, bytesize, flags);
    return end_allocation(reservation, result, dptr, bytesize);
}

static size_t likely_pitched_bytes(size_t width, size_t height)
{
    size_t units = width / LIKELY_ROW_ALIGNMENT + (width % LIKELY_ROW_ALIGNMENT != 0);
    size_t bytes;
    if (__builtin_mul_overflow(units, height, &bytes) ||
        __builtin_mul_overflow(bytes, LIKELY_ROW_ALIGNMENT, &bytes))
        return SIZE_MAX;
    return bytes;
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                            unsigned ElementSizeBytes)
{
    struct reservation reservation;
    CUresult result = allocation_begin(likely_pitched_bytes(WidthInBytes, Height), &reservation);
    if (result != CUDA_SUCCESS)
        return result;
    result = DRIVER(cuMemAllocPitch_v2)(dptr, pPitch, WidthInBytes, Height, ElementSizeBytes);
    return end_allocation(reservation, result, dptr, result == CUDA_SUCCESS ? *pPitch * Height : 0);
}

/* Each of the calls that free takes memory from cuMemAlloc and from pools alike. */
#define FREE(address, call)                                                       \
    ({                                                                            \
        struct pending_free pending = allocation_begin_free(address);             \
        struct pooled *pooled = pending.bytes ? NULL : pools_begin_free(address); \
        pools_end_free(pooled, allocation_end_free(&pending, call));              \
    })

CUresult cuMemFree_v2(CUdeviceptr dptr)
{
    return caches_settle(FREE(dptr, DRIVER(cuMemFree_v2)(dptr)));
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    return FREE(dptr, DRIVER(cuMemFreeAsync)(dptr, hStream));
}

CUresult cuMemFreeAsync_ptsz(CUdeviceptr dptr, CUstream hStream)
{
    return FREE(dptr, DRIVER(cuMemFreeAsync_ptsz)(dptr, hStream));
}

static CUresult refuse_32_bit_addresses(const char *call)
{
    report("%s is the call from before CUDA 3.2, with 32-bit addresses: use %s_v2", call, call);
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuMemAlloc(CUdeviceptr_v1 *dptr, unsigned bytesize)
{
    (void)dptr, (void)bytesize;
    return refuse_32_bit_addresses(__func__);
}

CUresult cuMemAllocPitch(CUdeviceptr_v1 *dptr, unsigned *pPitch, unsigned WidthInBytes,
                         unsigned Height, unsigned ElementSizeBytes)
{
    (void)dptr, (void)pPitch, (void)WidthInBytes, (void)Height, (void)ElementSizeBytes;
    return refuse_32_bit_addresses(__func__);
}

/* It frees nothing of ours, but a version of a hooked call that had no hook would be refused. */
CUresult cuMemFree(CUdeviceptr_v1 dptr)
{
    return DRIVER(cuMemFree)(dptr);
}
