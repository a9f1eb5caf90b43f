/* What the driver says of an address. */

#include "cuda/sim/pool.h"

/* The allocation that holds the address, as the program made it. All zero if there is none. */
static struct mapping describe(CUdeviceptr address)
{
    const struct mapping *found = space_find(address);
    struct mapping mapping = found ? *found : (struct mapping){0};
    if (found && found->kind == MEMORY_POOL &&
        !pool_find_range(found, address, &mapping.address, &mapping.bytes))
        return (struct mapping){0};
    return mapping;
}

static CUresult get_range(struct mapping mapping, CUdeviceptr *start, size_t *bytes)
{
    REQUIRE(mapping.bytes > 0, CUDA_ERROR_NOT_FOUND);
    STORE(start, mapping.address);
    STORE(bytes, mapping.bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    return IN_CONTEXT(get_range(describe(dptr), pbase, psize));
}

static CUresult get_attribute(CUdeviceptr address, CUpointer_attribute attribute, void *ret)
{
    const struct mapping mapping = describe(address);
    const struct device *device = mapping.context ? mapping.context->device : mapping.device;
    REQUIRE(mapping.bytes > 0, CUDA_ERROR_INVALID_VALUE);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return ANSWER((CUcontext *)ret, (CUcontext)mapping.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return ANSWER((unsigned *)ret, mapping.device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return ANSWER((CUdeviceptr *)ret, address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return ANSWER((unsigned *)ret, mapping.kind == MEMORY_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return ANSWER((int *)ret, device ? device->ordinal : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return ANSWER((CUdeviceptr *)ret, mapping.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return ANSWER((size_t *)ret, mapping.bytes);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return ANSWER((CUmemoryPool *)ret,
                      mapping.kind == MEMORY_POOL ? pool_of(space_find(address)) : NULL);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    return LOCKED(get_attribute(ptr, attribute, data));
}
