/* Stream capture, as it bears on calls that the limiter makes of its own accord. */
#pragma once

#include "cuda/cuda_abi.h"
#include "cuda/limiter/driver.h"

/* In the calls whose names end in _ptsz, stream 0 is the thread's own. */
static inline CUstream stream_of_thread(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

/* Whether work given to the stream would not run now: it is captured, or the stream is unusable. */
static inline bool capture_diverts(CUstream stream)
{
    CUstreamCaptureStatus status;
    CUresult result = DRIVER(cuStreamIsCapturing)(stream, &status);
    return result == CUDA_SUCCESS ? status != CU_STREAM_CAPTURE_STATUS_NONE
                                  : result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

/* Between these two, our calls cannot spoil a capture that is going on in some other stream. */
static inline CUstreamCaptureMode capture_relax(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
    return mode;
}

static inline void capture_restore(CUstreamCaptureMode mode)
{
    DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
}
