#include "cuda/sim/memory.h"

#include "cuda/sim/capture.h"
#include "cuda/sim/graph_memory.h"
#include "cuda/sim/pool.h"

/* Whole pages taken from the card: for one large allocation, or one page for several small. */
struct region {
    struct context *context;
    struct store *store;
    CUdeviceptr address;
    size_t handed_out_bytes;
    int users;
};

static void region_free(struct region *region)
{
    if (region->context->open_block == region)
        region->context->open_block = NULL;
    if (region->address)
        space_release(region->address, region->store->bytes);
    store_free(region->store);
    free(region);
}

static struct region *region_new(struct context *context, size_t bytes, bool managed)
{
    struct region *region = malloc(sizeof *region);
    if (!region)
        return NULL;
    *region =
        (struct region){.context = context, .store = store_new(bytes, context->device, false)};
    if (region->store)
        region->address = space_reserve(region->store->bytes, PAGE_BYTES, 0);
    if (region->address &&
        (!managed || store_expose(region->store, region->store->bytes, region->address)))
        return region;
    region_free(region);
    return NULL;
}

static struct region *region_for(struct context *context, size_t bytes, bool managed)
{
    if (managed || bytes > PAGE_BYTES / 2)
        return region_new(context, bytes, managed);

    struct region *block = context->open_block;
    if (!block || block->handed_out_bytes + bytes > PAGE_BYTES)
        block = region_new(context, PAGE_BYTES, false);
    if (block)
        context->open_block = block;
    return block;
}

static void release(void *object)
{
    struct allocation *allocation = object;
    space_unmap(&allocation->mapping);
    if (allocation->region && --allocation->region->users == 0)
        region_free(allocation->region);
}

static const struct object_type allocation_type = {release};

CUresult memory_allocate(struct context *context, size_t bytes, enum memory_kind kind,
                         struct allocation **ret)
{
    struct allocation *allocation = object_new(&allocation_type, sizeof *allocation, context);
    REQUIRE(allocation, CUDA_ERROR_OUT_OF_MEMORY);
    struct region *region = region_for(context, bytes, kind == MEMORY_MANAGED);
    if (region) {
        uint64_t devices = kind == MEMORY_MANAGED ? EVERY_DEVICE : device_bit(context->device);
        allocation->region = region;
        allocation->mapping = (struct mapping){
            .kind = kind,
            .address = region->address + region->handed_out_bytes,
            .bytes = bytes,
            .store = region->store,
            .offset = region->handed_out_bytes,
            .device = context->device,
            .context = context,
            .readers = devices,
            .writers = devices,
        };
        region->handed_out_bytes += round_up(bytes, MEMORY_ALIGNMENT);
        region->users++;
    }
    if (!region || !space_map(&allocation->mapping)) {
        object_destroy(allocation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *ret = allocation;
    return CUDA_SUCCESS;
}

static CUresult allocate(struct context *context, size_t bytes, enum memory_kind kind,
                         CUdeviceptr *ret)
{
    struct allocation *allocation;
    REQUIRE(ret && bytes > 0, CUDA_ERROR_INVALID_VALUE);
    TRY(capture_forbid_unsafe_call());
    TRY(memory_allocate(context, bytes, kind, &allocation));
    *ret = allocation->mapping.address;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize)
{
    return IN_CONTEXT(allocate(context, bytesize, MEMORY_LINEAR, dptr));
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
        return CUDA_ERROR_INVALID_VALUE;
    return IN_CONTEXT(allocate(context, bytesize, MEMORY_MANAGED, dptr));
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                            unsigned ElementSizeBytes)
{
    if (!pPitch || WidthInBytes > INT32_MAX ||
        (ElementSizeBytes != 4 && ElementSizeBytes != 8 && ElementSizeBytes != 16))
        return CUDA_ERROR_INVALID_VALUE;

    size_t pitch = round_up(WidthInBytes, MEMORY_ALIGNMENT);
    size_t bytes;
    if (__builtin_mul_overflow(pitch, Height, &bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = cuMemAlloc_v2(dptr, bytes);
    if (result == CUDA_SUCCESS)
        *pPitch = pitch;
    return result;
}

static struct mapping *find_freeable(CUdeviceptr address)
{
    struct mapping *linear = space_find_start(address, MEMORY_LINEAR);
    return linear ? linear : space_find_start(address, MEMORY_MANAGED);
}

/* Memory of a pool or a graph is free once `after` has finished. Any other waits for all work. */
static CUresult free_after(CUdeviceptr address, struct op *after)
{
    struct mapping *mapping = space_find(address);
    if (mapping && mapping->kind == MEMORY_POOL)
        return pool_free(mapping, address, after);
    if (space_find_start(address, MEMORY_GRAPH))
        return graph_memory_free(mapping, after);

    REQUIRE(mapping && find_freeable(address), CUDA_ERROR_INVALID_VALUE);
    engine_drain(mapping->context);
    mapping = find_freeable(address);
    REQUIRE(mapping, CUDA_ERROR_INVALID_VALUE);
    object_destroy(OWNER_OF(mapping, struct allocation));
    return CUDA_SUCCESS;
}

static CUresult free_now(CUdeviceptr address)
{
    if (address == 0)
        return CUDA_SUCCESS;
    TRY(capture_forbid_unsafe_call());
    TRY(free_after(address, NULL));
    pool_release_spare();
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr dptr)
{
    return LOCKED(free_now(dptr));
}

static CUresult free_in_order(struct stream *stream, CUdeviceptr address)
{
    if (address == 0)
        return CUDA_SUCCESS;
    if (stream->capture) {
        struct work *work;
        TRY(graph_memory_free_work(address, &work));
        return stream_submit(stream, work);
    }
    TRY(stream_queue(stream, NULL, NULL));
    return free_after(address, stream->last);
}

TWINS(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream handle),
      ON_STREAM(handle, free_in_order(stream, address)));

static CUresult get_info(struct sim_seat *seat, size_t *free_bytes, size_t *total_bytes)
{
    STORE(free_bytes, (size_t)sim_seat_free_bytes(seat) / PAGE_BYTES * PAGE_BYTES);
    STORE(total_bytes, (size_t)(seat->card->memory_bytes - seat->card->reserved_bytes));
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
    return IN_CONTEXT(get_info(&context->device->seat, free, total));
}
