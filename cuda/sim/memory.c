#include "cuda/sim/memory.h"

#include <search.h>
#include <stdlib.h>

#include "cuda/sim/backing.h"

#define BLOCK_BYTES BACKING_ALIGNMENT
#define ALIGNMENT 512

/* Whole blocks taken from the card: for one large allocation, or one block for several small. */
struct region {
    struct context *context;
    CUdeviceptr address;
    size_t bytes;
    size_t handed_out_bytes;
    int users;
};

/* Every allocation of the process, by address. */
static void *tree;

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct allocation *a = left;
    const struct allocation *b = right;
    return (a->address >= b->address + b->bytes) - (b->address >= a->address + a->bytes);
}

struct allocation *memory_find(CUdeviceptr address)
{
    struct allocation **found = (struct allocation **)tfind(
        &(struct allocation){.address = address, .bytes = 1}, &tree, compare);
    return found ? *found : NULL;
}

static struct region *region_new(struct context *context, size_t bytes, bool managed)
{
    struct sim_seat *seat = &context->device->seat;
    if (!sim_seat_take(seat, (int64_t)bytes))
        return NULL;

    struct region *region = malloc(sizeof *region);
    CUdeviceptr address = region ? backing_reserve(bytes, managed) : 0;
    if (!address) {
        free(region);
        sim_seat_give_back(seat, (int64_t)bytes);
        return NULL;
    }
    *region = (struct region){.context = context, .address = address, .bytes = bytes};
    return region;
}

static void region_leave(struct region *region)
{
    if (--region->users > 0)
        return;
    if (region->context->open_block == region)
        region->context->open_block = NULL;
    backing_release(region->address, region->bytes);
    sim_seat_give_back(&region->context->device->seat, (int64_t)region->bytes);
    free(region);
}

static struct region *region_for(struct context *context, size_t bytes, bool managed)
{
    if (managed || bytes > BLOCK_BYTES / 2)
        return region_new(context, round_up(bytes, BLOCK_BYTES), managed);

    struct region *block = context->open_block;
    if (!block || block->handed_out_bytes + bytes > block->bytes)
        block = region_new(context, BLOCK_BYTES, false);
    if (block)
        context->open_block = block;
    return block;
}

static void release(struct allocation *allocation)
{
    tdelete(allocation, &tree, compare);
    *allocation->link = allocation->next;
    if (allocation->next)
        allocation->next->link = allocation->link;
    region_leave(allocation->region);
    free(allocation);
}

static CUresult allocate(CUdeviceptr *ret, size_t bytes, bool managed)
{
    struct context *context;
    CUresult result = context_current(&context);
    if (result != CUDA_SUCCESS)
        return result;
    if (!ret || bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes > (size_t)context->device->seat.card->memory_bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;

    struct allocation *allocation = malloc(sizeof *allocation);
    struct region *region = allocation ? region_for(context, bytes, managed) : NULL;
    if (!region) {
        free(allocation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *allocation = (struct allocation){
        .address = region->address + region->handed_out_bytes,
        .bytes = bytes,
        .blank = !managed,
        .region = region,
        .next = context->allocations,
        .link = &context->allocations,
    };
    region->handed_out_bytes += round_up(bytes, ALIGNMENT);
    region->users++;
    if (allocation->next)
        allocation->next->link = &allocation->next;
    context->allocations = allocation;

    if (!tsearch(allocation, &tree, compare)) {
        release(allocation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *ret = allocation->address;
    return CUDA_SUCCESS;
}

void memory_free_all(struct context *context)
{
    for (struct allocation *allocation = context->allocations, *next; allocation;
         allocation = next) {
        next = allocation->next;
        release(allocation);
    }
}

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize)
{
    return LOCKED(allocate(dptr, bytesize, false));
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
        return CUDA_ERROR_INVALID_VALUE;
    return LOCKED(allocate(dptr, bytesize, true));
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                            unsigned ElementSizeBytes)
{
    if (!pPitch || WidthInBytes > INT32_MAX ||
        (ElementSizeBytes != 4 && ElementSizeBytes != 8 && ElementSizeBytes != 16))
        return CUDA_ERROR_INVALID_VALUE;

    size_t pitch = round_up(WidthInBytes, ALIGNMENT);
    size_t bytes;
    if (__builtin_mul_overflow(pitch, Height, &bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = cuMemAlloc_v2(dptr, bytes);
    if (result == CUDA_SUCCESS)
        *pPitch = pitch;
    return result;
}

static CUresult free_at(CUdeviceptr address)
{
    struct allocation *allocation = memory_find(address);
    if (!allocation || allocation->address != address)
        return address == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    release(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr dptr)
{
    return LOCKED(free_at(dptr));
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    return stream_exists(hStream) ? cuMemFree_v2(dptr) : CUDA_ERROR_INVALID_HANDLE;
}
SAME_AS(cuMemFreeAsync_ptsz, cuMemFreeAsync);

static CUresult get_info(size_t *free_bytes, size_t *total_bytes)
{
    struct context *context;
    CUresult result = context_current(&context);
    if (result != CUDA_SUCCESS)
        return result;

    const struct sim_seat *seat = &context->device->seat;
    struct sim_census census;
    sim_card_census(seat->card, seat->fd, &census);
    if (free_bytes)
        *free_bytes = (size_t)census.free_bytes / BLOCK_BYTES * BLOCK_BYTES;
    if (total_bytes)
        *total_bytes = (size_t)(seat->card->memory_bytes - seat->card->reserved_bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
    return LOCKED(get_info(free, total));
}
