/* Hooks for arrays and mipmapped arrays, whose layout only the driver knows. */

#include "cuda/limiter/allocations.h"
#include "cuda/limiter/allowance.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/holdings.h"

/* These get their memory later, from cuMemCreate. */
#define UNBACKED (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)

static double bytes_per_channel(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        return 2;
    }
}

/* With no padding. Each level of a mipmap is at most half the one before. */
static size_t guess_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    double bytes = bytes_per_channel(shape->Format) * shape->NumChannels * (double)shape->Width *
                   (double)(shape->Height ?: 1) * (double)(shape->Depth ?: 1);
    if (levels > 1)
        bytes *= shape->Height ? 4.0 / 3 : 2;
    return bytes > (double)MAX_ALLOCATION_BYTES ? SIZE_MAX : (size_t)bytes;
}

/* The driver tells the size only of an array that has no memory yet, so make a twin of that kind.
 */
static size_t bytes_of(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels)
{
    CUDA_ARRAY_MEMORY_REQUIREMENTS needs = {.size = guess_bytes(&shape, levels)};
    CUdevice device;
    CUarray array;
    CUmipmappedArray mipmap;
    if (DRIVER(cuCtxGetDevice)(&device) != CUDA_SUCCESS)
        return needs.size;

    shape.Flags |= CUDA_ARRAY3D_DEFERRED_MAPPING;
    if (levels == 0 && DRIVER(cuArray3DCreate_v2)(&array, &shape) == CUDA_SUCCESS) {
        DRIVER(cuArrayGetMemoryRequirements)(&needs, array, device);
        DRIVER(cuArrayDestroy)(array);
    } else if (levels > 0 && DRIVER(cuMipmappedArrayCreate)(&mipmap, &shape, levels) == 0) {
        DRIVER(cuMipmappedArrayGetMemoryRequirements)(&needs, mipmap, device);
        DRIVER(cuMipmappedArrayDestroy)(mipmap);
    }
    return needs.size;
}

struct pending_array {
    size_t bytes;
    struct reservation reservation;
};

/* `levels` is 0 unless it is a mipmap. */
static CUresult begin_create(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels,
                             struct pending_array *ret)
{
    ret->bytes = shape.Flags & UNBACKED ? 0 : bytes_of(shape, levels);
    return allocation_begin(ret->bytes, &ret->reservation);
}

/* `handle` is NULL if the driver failed. */
static CUresult end_create(const struct pending_array *pending, const void *handle)
{
    if (handle && pending->bytes > 0)
        return account_commit(pending->reservation, holdings_key_of_handle(handle),
                              (int64_t)pending->bytes);
    account_release(pending->reservation);
    return CUDA_SUCCESS;
}

/* The calls differ in the types of their handles and descriptors. */
#define CREATE(handle, shape, levels, call, destroy)                                          \
    ({                                                                                        \
        struct pending_array pending;                                                         \
        CUresult result = begin_create(shape, levels, &pending);                              \
        if (result == CUDA_SUCCESS) {                                                         \
            result = call;                                                                    \
            CUresult charged = end_create(&pending, result == CUDA_SUCCESS ? *handle : NULL); \
            if (charged != CUDA_SUCCESS) {                                                    \
                DRIVER(destroy)(*handle);                                                     \
                result = charged;                                                             \
            }                                                                                 \
        }                                                                                     \
        result;                                                                               \
    })

#define SHAPE(from, depth, flags)                                                                 \
    ((CUDA_ARRAY3D_DESCRIPTOR){from->Width, from->Height, depth, from->Format, from->NumChannels, \
                               flags})

CUresult cuArrayCreate(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR_v1 *pAllocateArray)
{
    if (!pAllocateArray)
        return CUDA_ERROR_INVALID_VALUE;
    return CREATE(pHandle, SHAPE(pAllocateArray, 0, 0), 0,
                  DRIVER(cuArrayCreate)(pHandle, pAllocateArray), cuArrayDestroy);
}

CUresult cuArrayCreate_v2(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *pAllocateArray)
{
    if (!pAllocateArray)
        return CUDA_ERROR_INVALID_VALUE;
    return CREATE(pHandle, SHAPE(pAllocateArray, 0, 0), 0,
                  DRIVER(cuArrayCreate_v2)(pHandle, pAllocateArray), cuArrayDestroy);
}

CUresult cuArray3DCreate(CUarray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR_v1 *pAllocateArray)
{
    if (!pAllocateArray)
        return CUDA_ERROR_INVALID_VALUE;
    return CREATE(pHandle, SHAPE(pAllocateArray, pAllocateArray->Depth, pAllocateArray->Flags), 0,
                  DRIVER(cuArray3DCreate)(pHandle, pAllocateArray), cuArrayDestroy);
}

CUresult cuArray3DCreate_v2(CUarray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *pAllocateArray)
{
    if (!pAllocateArray)
        return CUDA_ERROR_INVALID_VALUE;
    return CREATE(pHandle, *pAllocateArray, 0, DRIVER(cuArray3DCreate_v2)(pHandle, pAllocateArray),
                  cuArrayDestroy);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *pHandle,
                                const CUDA_ARRAY3D_DESCRIPTOR *pMipmappedArrayDesc,
                                unsigned numMipmapLevels)
{
    if (!pMipmappedArrayDesc)
        return CUDA_ERROR_INVALID_VALUE;
    return CREATE(pHandle, *pMipmappedArrayDesc, numMipmapLevels ?: 1,
                  DRIVER(cuMipmappedArrayCreate)(pHandle, pMipmappedArrayDesc, numMipmapLevels),
                  cuMipmappedArrayDestroy);
}

CUresult cuArrayDestroy(CUarray hArray)
{
    struct pending_free pending = allocation_begin_free(holdings_key_of_handle(hArray));
    return allocation_end_free(&pending, DRIVER(cuArrayDestroy)(hArray));
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray hMipmappedArray)
{
    struct pending_free pending = allocation_begin_free(holdings_key_of_handle(hMipmappedArray));
    return allocation_end_free(&pending, DRIVER(cuMipmappedArrayDestroy)(hMipmappedArray));
}
