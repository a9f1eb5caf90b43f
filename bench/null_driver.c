/* A libcuda.so.1 that does nothing, so that all the time of a call through a limiter is its own. */

#include <string.h>

#include "cuda/cuda_abi.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define HANDLE ((void *)0x1000)
#define TOTAL_BYTES ((size_t)80 << 30)

/* Defines a call by its one effect. */
#define CALL(name, effect, ...) \
    CUresult name(__VA_ARGS__)  \
    {                           \
        effect;                 \
        return CUDA_SUCCESS;    \
    }

static CUdeviceptr next_address = (CUdeviceptr)1 << 40;
static CUdeviceptr last_freed;

CALL(cuInit, , unsigned Flags)
CALL(cuDeviceGetCount, *count = 1, int *count)
CALL(cuDeviceGet, *device = 0, CUdevice *device, int ordinal)
CALL(cuDeviceGetUuid_v2, memset(uuid, 1, sizeof *uuid), CUuuid *uuid, CUdevice dev)
CALL(cuDeviceTotalMem_v2, *bytes = TOTAL_BYTES, size_t *bytes, CUdevice dev)
CALL(cuDevicePrimaryCtxRetain, *pctx = HANDLE, CUcontext *pctx, CUdevice dev)
CALL(cuCtxGetCurrent, *pctx = HANDLE, CUcontext *pctx)
CALL(cuCtxSetCurrent, , CUcontext ctx)
CALL(cuCtxPushCurrent_v2, , CUcontext ctx)
CALL(cuCtxPopCurrent_v2, *pctx = HANDLE, CUcontext *pctx)
CALL(cuCtxGetDevice, *device = 0, CUdevice *device)
CALL(cuCtxRecordEvent, , CUcontext hCtx, CUevent hEvent)
CALL(cuEventCreate, *phEvent = HANDLE, CUevent *phEvent, unsigned Flags)
CALL(cuEventSynchronize, , CUevent hEvent)
CALL(cuMemFree_v2, last_freed = dptr, CUdeviceptr dptr)
CALL(cuLaunchKernel, , CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
     unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes,
     CUstream hStream, void **kernelParams, void **extra)

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize)
{
    *dptr = last_freed ? last_freed : next_address;
    next_address += last_freed ? 0 : bytesize;
    last_freed = 0;
    return CUDA_SUCCESS;
}
