/* The tour of memory. */

#include "cuda/samples/tour/tour.h"

#define LARGE (3 * MIB + 5) /* several pieces on a wire, and an odd end */

static bool device_has(CUdeviceptr address, const void *expected, size_t bytes)
{
    void *copy = calloc(1, bytes);
    bool same = copy && cuMemcpyDtoH(copy, address, bytes) == CUDA_SUCCESS &&
                memcmp(copy, expected, bytes) == 0;

    free(copy);
    return same;
}

static void ask_about(CUdeviceptr base, size_t bytes, const struct site *site)
{
    CUdeviceptr start = 0;
    CUcontext context = NULL;
    size_t size = 0;
    unsigned type = 0;

    SHOW(cuMemGetAddressRange(&start, &size, base + 7));
    HOLDS(start == base && size == bytes);
    SHOW(cuMemGetAddressRange(NULL, NULL, base));
    SHOW(cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, base + 7));
    HOLDS(context == site->context);
    SHOW(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, base));
    SEE(type);
    SHOW(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&type));
}

void tour_copies(const struct site *site)
{
    uint8_t *pattern = tour_pattern(LARGE), *back = calloc(1, LARGE);
    CUdeviceptr a, b;

    MUST(cuMemAlloc(&a, LARGE));
    MUST(cuMemAlloc(&b, LARGE));
    SHOW(cuMemcpyHtoD(a, pattern, LARGE));
    HOLDS(device_has(a, pattern, LARGE));
    SHOW(cuMemcpyDtoD(b, a + 3, LARGE - 3));
    HOLDS(device_has(b, pattern + 3, LARGE - 3));
    SHOW(cuMemcpyAsync(b + 1, (CUdeviceptr)pattern, 777, site->stream));
    SHOW(cuMemcpyAsync((CUdeviceptr)back, b + 1, 777, site->stream));
    SHOW(cuStreamSynchronize(site->stream));
    HOLDS(memcmp(back, pattern, 777) == 0);
    SHOW(cuMemcpy((CUdeviceptr)back, (CUdeviceptr)(pattern + 9), 50));
    HOLDS(memcmp(back, pattern + 9, 50) == 0);

    SHOW(cuMemsetD8(b, 0x11, 16));
    SHOW(cuMemsetD16(b + 4, 0x2233, 2));
    SHOW(cuMemsetD32Async(b + 8, 0x44556677, 1, site->stream));
    HOLDS(tour_word_at(b + 2) == 0x22331111 && tour_word_at(b + 4) == 0x22332233);
    SHOW(cuMemsetD32(b + 1, 0, 1));
    SHOW(cuMemsetD8(b, 0, 64 * MIB));
    SHOW(cuMemcpyHtoD(a + 1, pattern, LARGE));
    SHOW(cuMemcpyDtoH(back, a + 1, LARGE));
    SHOW(cuMemcpyHtoD(0, pattern, 1));
    SHOW(cuMemcpyHtoD(a, pattern, 0));
    HOLDS(device_has(a, pattern, LARGE));

    ask_about(a, LARGE, site);
    SHOW(cuMemAlloc(&(CUdeviceptr){0}, 0));
    SHOW(cuMemAlloc(NULL, 1));
    SHOW(cuMemAlloc(&(CUdeviceptr){0}, (size_t)1 << 45));
    SHOW(cuMemFree(a + 1));
    SHOW(cuMemFree(a));
    SHOW(cuMemFree(a));
    SHOW(cuMemcpyDtoH(back, a, 1));
    SHOW(cuMemFree(0));
    free(pattern);
    free(back);
}

void tour_shapes(const struct site *site)
{
    enum {
        WIDTH = 1500,
        ROWS = 800,
        LAYERS = 2,
        HOST_PITCH = 1511,
        HOST_ROWS = 803
    };
    const size_t host_bytes = (size_t)HOST_PITCH * HOST_ROWS * LAYERS;
    uint8_t *pattern = tour_pattern(host_bytes), *back = calloc(1, host_bytes);
    CUdeviceptr a;
    size_t pitch;

    MUST(cuMemAllocPitch(&a, &pitch, WIDTH + 8, (size_t)ROWS * LAYERS, 4));
    CUDA_MEMCPY3D up = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                        .srcHost = pattern,
                        .srcXInBytes = 2,
                        .srcY = 1,
                        .srcPitch = HOST_PITCH,
                        .srcHeight = HOST_ROWS,
                        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                        .dstDevice = a,
                        .dstXInBytes = 8,
                        .dstPitch = pitch,
                        .dstHeight = ROWS,
                        .WidthInBytes = WIDTH,
                        .Height = ROWS,
                        .Depth = LAYERS};
    CUDA_MEMCPY2D down = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = a,
                          .srcXInBytes = 8,
                          .srcY = ROWS,
                          .srcPitch = pitch,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = back,
                          .dstPitch = HOST_PITCH,
                          .WidthInBytes = WIDTH,
                          .Height = ROWS};
    SHOW(cuMemcpy3D(&up));
    SHOW(cuMemcpy2D(&down));

    bool same = back;
    for (size_t y = 0; same && y < ROWS; y++)
        same =
            back[y * HOST_PITCH + WIDTH] == 0 &&
            !memcmp(back + y * HOST_PITCH, pattern + (HOST_ROWS + y + 1) * HOST_PITCH + 2, WIDTH);
    HOLDS(same);

    SHOW(cuMemsetD2D16Async(a, pitch, 0xabcd, 2, 3, site->stream));
    HOLDS(tour_word_at(a + 2 * pitch) == 0xabcdabcd);
    down.dstPitch = WIDTH - 1;
    SHOW(cuMemcpy2D(&down));
    up.dstZ = 1;
    SHOW(cuMemcpy3D(&up));
    SHOW(cuMemcpy2D(NULL));
    free(pattern);
    free(back);
}

/* Each copy reads what the one before it has written, and nothing waits in between. */
void tour_pinned(const struct site *site)
{
    uint8_t *pattern = tour_pattern(LARGE), *own = calloc(1, LARGE), *pinned;
    CUdeviceptr a, b;
    CUevent done;

    MUST(cuMemAlloc(&a, LARGE));
    MUST(cuMemAlloc(&b, LARGE));
    MUST(cuEventCreate(&done, CU_EVENT_DISABLE_TIMING));
    MUST(cuMemAllocHost((void **)&pinned, LARGE));
    SHOW(cuMemHostRegister(own, LARGE, 0));
    SHOW(cuMemHostRegister(own, LARGE, 0));
    MUST(cuMemcpyHtoD(a, pattern, LARGE));
    MUST(cuCtxSynchronize()); /* a copy from ordinary memory returns before it has arrived */

    SHOW(cuMemcpyDtoHAsync(pinned, a, LARGE, site->stream));
    SHOW(cuMemcpyHtoDAsync(b, pinned, LARGE, site->stream));
    SHOW(cuMemcpyDtoHAsync(own, b, LARGE, site->stream));
    SHOW(cuEventRecord(done, site->stream));
    SHOW(cuEventSynchronize(done));
    HOLDS(memcmp(own, pattern, LARGE) == 0);

    memset(own, 0, LARGE);
    for (size_t i = 0; i < 300; i++)
        MUST(cuMemcpyDtoHAsync(own + i, a + i, 1, site->stream));
    while (cuStreamQuery(site->stream) == CUDA_ERROR_NOT_READY)
        continue;
    HOLDS(memcmp(own, pattern, 300) == 0);

    ask_about((CUdeviceptr)pinned, LARGE, site);
    SHOW(cuMemFreeHost(own));
    SHOW(cuMemHostUnregister(own));
    SHOW(cuMemHostUnregister(own));
    SHOW(cuMemFreeHost(pinned));
    free(pattern);
    free(own);
}

void tour_virtual_memory(const struct site *site)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE},
                        seen;
    CUmemGenericAllocationHandle handle, again;
    CUdeviceptr base;
    unsigned long long flags;
    size_t unit;

    MUST(cuCtxGetDevice(&properties.location.id));
    const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    MUST(cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    MUST(cuMemAddressReserve(&base, 2 * unit, 0, 0, 0));
    SHOW(cuMemCreate(&handle, unit + 1, &properties, 0));
    MUST(cuMemCreate(&handle, unit, &properties, 0));
    SHOW(cuMemMap(base, unit, 0, handle, 0));
    SHOW(cuMemMap(base + unit, unit, 0, handle, 0));
    SHOW(cuMemSetAccess(base, 2 * unit, &access, 1));
    SHOW(cuMemGetAccess(&flags, &properties.location, base));
    SEE(flags);

    SHOW(cuMemsetD32Async(base, 40, 1, site->stream));
    SHOW(tour_add(site, site->stream, base + unit, 2, 1));
    HOLDS(tour_word_at(base) == 42);
    SHOW(cuMemGetAllocationPropertiesFromHandle(&seen, handle));
    HOLDS(seen.location.id == properties.location.id);
    SHOW(cuMemRetainAllocationHandle(&again, (void *)base));
    HOLDS(again == handle);
    SHOW(cuMemRelease(again));
    SHOW(cuMemRelease(handle));
    SHOW(cuMemUnmap(base, 2 * unit));
    SHOW(cuMemsetD8(base, 0, 1));
    SHOW(cuMemAddressFree(base, 2 * unit));
}

void tour_pools(const struct site *site)
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemoryPool usual, current, own, seen;
    CUdeviceptr a, b;
    cuuint64_t used;
    int device;

    MUST(cuCtxGetDevice(&properties.location.id));
    SHOW(cuDeviceGetDefaultMemPool(&usual, properties.location.id));
    SHOW(cuDeviceGetMemPool(&current, properties.location.id));
    HOLDS(current == usual);
    MUST(cuMemPoolCreate(&own, &properties));
    SHOW(cuMemPoolSetAttribute(own, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){1ULL << 40}));
    SHOW(cuMemPoolGetAttribute(own, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &used));
    SEE(used);

    MUST(cuMemAllocAsync(&a, 4096, site->stream));
    MUST(cuMemAllocFromPoolAsync(&b, 4096, own, site->stream));
    SHOW(cuMemsetD32Async(a, 7, 1024, site->stream));
    SHOW(cuMemcpyDtoDAsync(b, a, 4096, site->stream));
    SHOW(cuMemFreeAsync(a, site->stream));
    HOLDS(tour_word_at(b + 4092) == 7);
    SHOW(cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, b));
    SHOW(cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, b));
    HOLDS(seen == own && device == properties.location.id);
    SHOW(cuMemFreeAsync(b, site->stream));
    SHOW(cuStreamSynchronize(site->stream));
    SHOW(cuMemPoolTrimTo(own, 0));
    SHOW(cuMemPoolDestroy(own));
    SHOW(cuMemPoolDestroy(usual));
}
