/* Hooks for every call that starts work, or that begins or ends a stream capture. */

#include "cuda/limiter/capture.h"
#include "cuda/limiter/gate.h"
#include "cuda/limiter/graphs.h"

/* Stream 0 means one thing to a call and another to its per-thread twin. */
static inline CUstream resolve(CUstream stream, bool per_thread)
{
    return per_thread ? stream_of_thread(stream) : stream;
}

static inline CUresult begin_capture(CUresult result)
{
    if (result != CUDA_SUCCESS)
        marks_end_capture();
    return result;
}

/* A capture can end with an error, and a call can fail and leave it open. */
static inline CUresult end_capture(CUstream stream, bool was_capturing, CUresult result)
{
    if (was_capturing && !capture_diverts(stream))
        marks_end_capture();
    return result;
}

#define WORK(name, parameters, arguments, stream, per_thread)              \
    CUresult name parameters                                               \
    {                                                                      \
        return GATED(resolve(stream, per_thread), DRIVER(name) arguments); \
    }

#define FIRST(first, ...) first
#define GRAPH_LAUNCH(name, parameters, arguments, stream, per_thread)                   \
    CUresult name parameters                                                            \
    {                                                                                   \
        CUstream target = resolve(stream, per_thread);                                  \
        CUresult result = graphs_before_launch(FIRST arguments, target);                \
        return result == CUDA_SUCCESS ? GATED(target, DRIVER(name) arguments) : result; \
    }

#define BEGIN_CAPTURE(name, parameters, arguments, stream, per_thread) \
    CUresult name parameters                                           \
    {                                                                  \
        marks_begin_capture();                                         \
        return begin_capture(DRIVER(name) arguments);                  \
    }

#define END_CAPTURE(name, parameters, arguments, stream, per_thread)       \
    CUresult name parameters                                               \
    {                                                                      \
        CUstream target = resolve(stream, per_thread);                     \
        bool was_capturing = capture_diverts(target);                      \
        return end_capture(target, was_capturing, DRIVER(name) arguments); \
    }

#include <cuda/cuda_work.h>

/* Drivers have these from CUDA 13.2, which is newer than our header. */
#define NEWER_COPY(name, parameters, arguments)                             \
    __attribute__((visibility("default"))) CUresult name parameters;        \
    __attribute__((visibility("default"))) CUresult name##_ptsz parameters; \
    WORK(name, parameters, arguments, stream, false)                        \
    WORK(name##_ptsz, parameters, arguments, stream, true)

#if CUDA_VERSION < 13020
NEWER_COPY(cuMemcpyWithAttributesAsync,
           (CUdeviceptr to, CUdeviceptr from, size_t size, CUmemcpyAttributes *attributes,
            CUstream stream),
           (to, from, size, attributes, stream))
NEWER_COPY(cuMemcpy3DWithAttributesAsync,
           (CUDA_MEMCPY3D_BATCH_OP * copy, unsigned long long flags, CUstream stream),
           (copy, flags, stream))
#endif
