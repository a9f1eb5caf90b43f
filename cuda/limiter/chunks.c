#include "cuda/limiter/chunks.h"

#include <stdlib.h>
#include <sys/param.h>

#include "cuda/limiter/allowance.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/ram.h"
#include "cuda/limiter/report.h"

#define MAX_NUMA_NODES 16

static _Atomic int64_t host_handles;

static int attribute(CUdevice device, CUdevice_attribute which)
{
    int value = 0;
    DRIVER(cuDeviceGetAttribute)(&value, which, device);
    return value;
}

/* A host without NUMA says -1, and takes 0. */
static CUmemAllocationProp host_near(CUdevice device)
{
    int node = attribute(device, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID);
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, MAX(node, 0)}};
}

static bool takes_blocks(const CUmemAllocationProp *properties)
{
    size_t unit = 0;
    return DRIVER(cuMemGetAllocationGranularity)(&unit, properties,
                                                 CU_MEM_ALLOC_GRANULARITY_MINIMUM) == 0 &&
           unit > 0 && BLOCK_BYTES % unit == 0;
}

/* The attribute for host memory is newer than the feature, so ask for the feature itself. */
bool chunks_can_spill(CUdevice device)
{
    const CUmemAllocationProp host = host_near(device);
    const CUmemAllocationProp card = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    return attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
           takes_blocks(&card) && takes_blocks(&host);
}

/* The driver takes pages from the one NUMA node that it is given, so try the others too. */
static CUresult create_on_host(CUmemGenericAllocationHandle *handle, size_t bytes, CUdevice device)
{
    CUmemAllocationProp host = host_near(device);
    CUresult result = DRIVER(cuMemCreate)(handle, bytes, &host, 0);
    for (int i = 1; result == CUDA_ERROR_OUT_OF_MEMORY && i < MAX_NUMA_NODES; i++) {
        host.location.id = (host.location.id + 1) % MAX_NUMA_NODES;
        if (DRIVER(cuMemCreate)(handle, bytes, &host, 0) == CUDA_SUCCESS)
            result = CUDA_SUCCESS;
    }
    host_handles += result == CUDA_SUCCESS;
    return result;
}

bool chunks_are_on_host(void)
{
    return host_handles > 0;
}

CUresult chunk_new(const CUmemAllocationProp *properties, size_t offset, size_t bytes, bool on_host,
                   struct chunk **ret)
{
    if (on_host && !ram_node_has_room((int64_t)bytes)) {
        report("no room on the GPU, and this node has too little free RAM");
        return CUDA_ERROR_OUT_OF_MEMORY;
    }

    struct chunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return CUDA_ERROR_OUT_OF_MEMORY;

    *chunk = (struct chunk){.offset = offset, .bytes = bytes, .on_host = on_host};
    CUresult result = on_host ? create_on_host(&chunk->handle, bytes, properties->location.id)
                              : DRIVER(cuMemCreate)(&chunk->handle, bytes, properties, 0);
    if (result == CUDA_SUCCESS)
        *ret = chunk;
    else
        free(chunk);
    return result;
}

void chunk_vacate(struct chunk *chunk)
{
    DRIVER(cuMemRelease)(chunk->handle);
    chunk->handle = 0;
    host_handles -= chunk->on_host;
}

void chunks_free(struct chunk *first, const struct chunk *end)
{
    for (struct chunk *next; first != end; first = next) {
        next = first->next;
        chunk_vacate(first);
        free(first);
    }
}

static CUresult grant(CUdeviceptr address, size_t bytes, struct access access)
{
    CUmemAccessDesc descriptions[SLICE_MAX_CARDS];
    size_t count = 0;

    for (int device = 0; device < SLICE_MAX_CARDS; device++)
        if (access.readers >> device & 1)
            descriptions[count++] =
                (CUmemAccessDesc){{CU_MEM_LOCATION_TYPE_DEVICE, device},
                                  access.writers >> device & 1 ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                                               : CU_MEM_ACCESS_FLAGS_PROT_READ};
    return count ? DRIVER(cuMemSetAccess)(address, bytes, descriptions, count) : CUDA_SUCCESS;
}

CUresult chunks_map(const struct chunk *first, const struct chunk *end, CUdeviceptr base,
                    struct access access)
{
    CUresult result = CUDA_SUCCESS;
    const struct chunk *chunk = first;
    size_t done = 0;

    for (; chunk != end; chunk = chunk->next) {
        result = DRIVER(cuMemMap)(base + chunk->offset, chunk->bytes, 0, chunk->handle, 0);
        if (result != CUDA_SUCCESS)
            break;
        done += chunk->bytes;
    }
    if (result == CUDA_SUCCESS && done > 0)
        result = grant(base + first->offset, done, access);
    if (result != CUDA_SUCCESS)
        chunks_unmap(first, chunk, base);
    return result;
}

void chunks_unmap(const struct chunk *first, const struct chunk *end, CUdeviceptr base)
{
    for (; first != end; first = first->next)
        DRIVER(cuMemUnmap)(base + first->offset, first->bytes);
}

/* Chunks at addresses of our own, since the program's may be read-only or absent. */
struct window {
    const struct chunk *first, *end;
    size_t bytes;
    CUdeviceptr address;
};

static CUresult window_open(struct window *window, CUdevice device)
{
    const struct access own = {UINT64_C(1) << device, UINT64_C(1) << device};
    CUresult result = DRIVER(cuMemAddressReserve)(&window->address, window->bytes, 0, 0, 0);
    if (result != CUDA_SUCCESS)
        return result;

    result = chunks_map(window->first, window->end, window->address - window->first->offset, own);
    if (result != CUDA_SUCCESS)
        DRIVER(cuMemAddressFree)(window->address, window->bytes);
    return result;
}

static void window_close(const struct window *window)
{
    chunks_unmap(window->first, window->end, window->address - window->first->offset);
    DRIVER(cuMemAddressFree)(window->address, window->bytes);
}

enum direction {
    INWARD,
    OUTWARD
};

static CUresult copy(struct window window, enum direction direction, CUdeviceptr other,
                     CUdevice device)
{
    CUresult result = window_open(&window, device);
    if (result != CUDA_SUCCESS)
        return result;

    CUdeviceptr to = direction == INWARD ? window.address : other;
    CUdeviceptr from = direction == INWARD ? other : window.address;
    result = DRIVER(cuMemcpyAsync)(to, from, window.bytes, CU_STREAM_LEGACY);
    if (result == CUDA_SUCCESS)
        result = DRIVER(cuStreamSynchronize)(CU_STREAM_LEGACY);
    window_close(&window);
    return result;
}

static struct window window_on(const struct chunk *chunk)
{
    return (struct window){chunk, chunk->next, .bytes = chunk->bytes};
}

CUresult chunks_copy(const struct chunk *first, const struct chunk *end, const struct chunk *from,
                     CUdevice device)
{
    struct window source = window_on(from);
    CUresult result = window_open(&source, device);
    if (result != CUDA_SUCCESS)
        return result;

    result =
        copy((struct window){first, end, .bytes = from->bytes}, INWARD, source.address, device);
    window_close(&source);
    return result;
}

CUresult chunk_read(const struct chunk *chunk, void *to, CUdevice device)
{
    return copy(window_on(chunk), OUTWARD, (uintptr_t)to, device);
}

CUresult chunk_refill_on_host(struct chunk *chunk, const void *from, CUdevice device)
{
    CUresult result = create_on_host(&chunk->handle, chunk->bytes, device);
    if (result != CUDA_SUCCESS)
        return result;
    chunk->on_host = true;
    result = copy(window_on(chunk), INWARD, (uintptr_t)from, device);
    if (result != CUDA_SUCCESS)
        chunk_vacate(chunk);
    return result;
}
