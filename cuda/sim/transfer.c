/* Copies and fills. The bytes move at once; the time that a card would take is queued. */

#include <time.h>

#include "cuda/sim/backing.h"
#include "cuda/sim/memory.h"

#define BYTES_PER_NS 128
#define START_NS 2000

/* Finds the one allocation that holds the whole range. */
static CUresult find_range(CUdeviceptr address, size_t bytes, struct allocation **ret)
{
    struct context *context;
    CUresult result = context_current(&context);
    if (result != CUDA_SUCCESS)
        return result;
    *ret = memory_find(address);
    return *ret && bytes <= (*ret)->address + (*ret)->bytes - address ? CUDA_SUCCESS
                                                                      : CUDA_ERROR_INVALID_VALUE;
}

static CUresult queue_time(bool moved, size_t bytes)
{
    struct context *context;
    if (!moved || context_current(&context) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_VALUE;

    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ns = now.tv_sec * 1000000000 + now.tv_nsec;
    if (context->busy_until_ns < now_ns)
        context->busy_until_ns = now_ns;
    context->busy_until_ns += START_NS + (int64_t)(bytes / BYTES_PER_NS);
    return CUDA_SUCCESS;
}

static CUresult copy_in(CUdeviceptr to, const void *from, size_t bytes)
{
    struct allocation *target;
    CUresult result = find_range(to, bytes, &target);
    if (result != CUDA_SUCCESS)
        return result;
    target->blank = false;
    return queue_time(backing_write(to, from, bytes), bytes);
}

static CUresult copy_out(void *to, CUdeviceptr from, size_t bytes)
{
    struct allocation *source;
    CUresult result = find_range(from, bytes, &source);
    return result == CUDA_SUCCESS ? queue_time(backing_read(from, to, bytes), bytes) : result;
}

static CUresult copy_within(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    struct allocation *source;
    struct allocation *target;
    CUresult result = find_range(from, bytes, &source);
    if (result == CUDA_SUCCESS)
        result = find_range(to, bytes, &target);
    if (result != CUDA_SUCCESS)
        return result;
    target->blank = false;
    return queue_time(backing_copy(to, from, bytes), bytes);
}

static CUresult fill(CUdeviceptr to, uint32_t pattern, size_t width, size_t count)
{
    size_t bytes;
    if (to % width != 0 || __builtin_mul_overflow(width, count, &bytes))
        return CUDA_ERROR_INVALID_VALUE;
    struct allocation *target;
    CUresult result = find_range(to, bytes, &target);
    if (result != CUDA_SUCCESS)
        return result;

    target->blank = target->blank && pattern == 0;
    return queue_time(target->blank || backing_fill(to, pattern, bytes), bytes);
}

#define QUEUE(stream, bytes, transfer)                  \
    (!stream_exists(stream) ? CUDA_ERROR_INVALID_HANDLE \
                            : LOCKED((bytes) == 0 ? CUDA_SUCCESS : (transfer)))

static CUresult then_wait(CUresult result)
{
    return result == CUDA_SUCCESS ? cuCtxSynchronize() : result;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                              CUstream hStream)
{
    return QUEUE(hStream, ByteCount, copy_in(dstDevice, srcHost, ByteCount));
}
SAME_AS(cuMemcpyHtoDAsync_v2_ptsz, cuMemcpyHtoDAsync_v2);

CUresult cuMemcpyHtoD_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    return then_wait(cuMemcpyHtoDAsync_v2(dstDevice, srcHost, ByteCount, NULL));
}
SAME_AS(cuMemcpyHtoD_v2_ptds, cuMemcpyHtoD_v2);

CUresult cuMemcpyDtoHAsync_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                              CUstream hStream)
{
    return QUEUE(hStream, ByteCount, copy_out(dstHost, srcDevice, ByteCount));
}
SAME_AS(cuMemcpyDtoHAsync_v2_ptsz, cuMemcpyDtoHAsync_v2);

CUresult cuMemcpyDtoH_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    return then_wait(cuMemcpyDtoHAsync_v2(dstHost, srcDevice, ByteCount, NULL));
}
SAME_AS(cuMemcpyDtoH_v2_ptds, cuMemcpyDtoH_v2);

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                              CUstream hStream)
{
    return QUEUE(hStream, ByteCount, copy_within(dstDevice, srcDevice, ByteCount));
}
SAME_AS(cuMemcpyDtoDAsync_v2_ptsz, cuMemcpyDtoDAsync_v2);

/* This and the fills below do not make the host wait, despite their names. */
CUresult cuMemcpyDtoD_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount)
{
    return cuMemcpyDtoDAsync_v2(dstDevice, srcDevice, ByteCount, NULL);
}
SAME_AS(cuMemcpyDtoD_v2_ptds, cuMemcpyDtoD_v2);

#define DEFINE_FILLS(bits, type, spread)                                                       \
    CUresult cuMemsetD##bits##Async(CUdeviceptr to, type value, size_t count, CUstream stream) \
    {                                                                                          \
        return QUEUE(stream, count, fill(to, (spread)*value, sizeof value, count));            \
    }                                                                                          \
    CUresult cuMemsetD##bits##_v2(CUdeviceptr to, type value, size_t count)                    \
    {                                                                                          \
        return cuMemsetD##bits##Async(to, value, count, NULL);                                 \
    }                                                                                          \
    SAME_AS(cuMemsetD##bits##Async_ptsz, cuMemsetD##bits##Async);                              \
    SAME_AS(cuMemsetD##bits##_v2_ptds, cuMemsetD##bits##_v2)

DEFINE_FILLS(8, unsigned char, 0x01010101U);
DEFINE_FILLS(16, unsigned short, 0x00010001U);
DEFINE_FILLS(32, unsigned, 1U);
