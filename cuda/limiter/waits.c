/* Hooks for the calls that wait for the GPU, in which pools give back what they need not keep. */

#include "cuda/limiter/caches.h"
#include "cuda/limiter/driver.h"

CUresult cuCtxSynchronize(void)
{
    return caches_settle(DRIVER(cuCtxSynchronize)());
}

CUresult cuCtxSynchronize_v2(CUcontext ctx)
{
    return caches_settle(DRIVER(cuCtxSynchronize_v2)(ctx));
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    return caches_settle(DRIVER(cuStreamSynchronize)(hStream));
}

CUresult cuStreamSynchronize_ptsz(CUstream hStream)
{
    return caches_settle(DRIVER(cuStreamSynchronize_ptsz)(hStream));
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    return caches_settle(DRIVER(cuEventSynchronize)(hEvent));
}
