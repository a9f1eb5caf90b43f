#include <stdlib.h>
#include <sys/param.h>

#include "cuda/limiter/block.h"
#include "cuda/limiter/caches.h"
#include "cuda/limiter/charges.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/report.h"

pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;
int64_t blocks_unfinished;
static struct spans handles, views;
static _Atomic bool ever_made;

static bool may_exist(void)
{
    return ever_made && !cards_inherited();
}

bool blocks_suit(struct card *card)
{
    static _Atomic enum {
        UNKNOWN,
        ABLE,
        UNABLE
    } abilities[SLICE_MAX_CARDS];
    CUdevice device = card_device(card);

    if (!card_spills(card))
        return false;
    if (abilities[device] == UNKNOWN) {
        abilities[device] = chunks_can_spill(device) ? ABLE : UNABLE;
        if (abilities[device] == UNABLE)
            report("the driver cannot move this GPU's memory to the host, so this claim has only "
                   "its memory request");
    }
    return abilities[device] == ABLE;
}

/* An outsider, or memory that nobody has counted, can take the room that we were promised. */
static CUresult add_chunk(struct block *block, size_t offset, size_t bytes, int64_t *resident_bytes,
                          struct chunk **ret)
{
    int64_t rest_bytes = *resident_bytes - (int64_t)offset;
    CUresult result = chunk_new(&block->properties, offset, bytes, rest_bytes <= 0, ret);
    if (result != CUDA_ERROR_OUT_OF_MEMORY || rest_bytes <= 0 ||
        !card_try_add(block->card, SLICE_SPILLED, rest_bytes))
        return result;
    card_add(block->card, SLICE_RESIDENT, -rest_bytes);
    *resident_bytes -= rest_bytes;
    return chunk_new(&block->properties, offset, bytes, true, ret);
}

static CUresult add_chunks(struct block *block, int64_t *resident_bytes)
{
    struct chunk **end = &block->chunks;
    for (size_t offset = 0; offset < block->bytes; end = &(*end)->next) {
        size_t stop = offset < (size_t)*resident_bytes ? (size_t)*resident_bytes : block->bytes;
        size_t bytes = block_is_divisible(block) ? MIN(stop - offset, CHUNK_BYTES) : block->bytes;
        CUresult result = add_chunk(block, offset, bytes, resident_bytes, end);
        if (!*end)
            return result;
        (*end)->block = block;
        offset += bytes;
    }
    return CUDA_SUCCESS;
}

static CUresult enter(struct block *block)
{
    ever_made = true;
    pthread_mutex_lock(&blocks_lock);
    bool entered = block->hidden || spans_add(&handles, &block->handle);
    for (struct chunk *chunk = block->chunks; entered && chunk; chunk = chunk->next)
        moves_enter(chunk);
    pthread_mutex_unlock(&blocks_lock);
    return entered ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void count_unfinished(int change)
{
    pthread_mutex_lock(&blocks_lock);
    blocks_unfinished += change;
    pthread_mutex_unlock(&blocks_lock);
}

static CUresult fill(struct block *block)
{
    int64_t bytes = (int64_t)block->bytes, resident_bytes;
    CUresult result = TRIMMING_IF_FULL(
        block->card,
        card_charge_movable(block->card, bytes, block_is_divisible(block), &resident_bytes));
    if (result != CUDA_SUCCESS)
        return result;

    count_unfinished(1);
    result = add_chunks(block, &resident_bytes);
    if (result == CUDA_SUCCESS)
        result = enter(block);
    if (result != CUDA_SUCCESS) {
        chunks_free(block->chunks, NULL);
        card_refund_movable(block->card, resident_bytes, bytes - resident_bytes);
    }
    count_unfinished(-1);
    return result;
}

CUresult block_new(struct card *card, size_t bytes, const CUmemAllocationProp *properties,
                   bool hidden, struct block **ret)
{
    struct block *block = bytes <= MAX_ALLOCATION_BYTES ? malloc(sizeof *block) : NULL;
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;

    *block = (struct block){{(uintptr_t)block, 1}, card,         bytes,
                            *properties,           .handles = 1, .hidden = hidden};
    CUresult result = fill(block);
    if (result == CUDA_SUCCESS)
        *ret = block;
    else
        free(block);
    return result;
}

static int64_t spilled_bytes_of(const struct block *block)
{
    size_t bytes = 0;
    for (const struct chunk *chunk = block->chunks; chunk; chunk = chunk->next)
        bytes += chunk->on_host ? chunk->bytes : 0;
    return (int64_t)bytes;
}

static void free_if_unused(struct block *block)
{
    if (block->handles > 0 || !LIST_EMPTY(&block->views))
        return;

    int64_t bytes = (int64_t)block->bytes, spilled_bytes = spilled_bytes_of(block);
    for (struct chunk *chunk = block->chunks; chunk; chunk = chunk->next)
        moves_remove(chunk);
    chunks_free(block->chunks, NULL);
    if (block->pinned)
        card_add(block->card, SLICE_FIXED, -bytes);
    card_refund_movable(block->card, bytes - spilled_bytes, spilled_bytes);
    spans_take(&handles, block->handle.start, 1);
    free(block);
}

struct block *block_of_handle(CUmemGenericAllocationHandle handle)
{
    if (!may_exist())
        return NULL;
    pthread_mutex_lock(&blocks_lock);
    struct block *block = spans_find(&handles, handle, 1);
    pthread_mutex_unlock(&blocks_lock);
    return block;
}

const CUmemAllocationProp *block_properties(const struct block *block)
{
    return &block->properties;
}

void block_release(struct block *block)
{
    pthread_mutex_lock(&blocks_lock);
    block->handles -= block->handles > 0;
    free_if_unused(block);
    pthread_mutex_unlock(&blocks_lock);
}

static CUresult add_view(struct view *view)
{
    struct block *block = view->block;
    CUresult result = chunks_map(block->chunks, NULL, view->span.start, view->access);
    if (result != CUDA_SUCCESS)
        return result;
    if (!spans_add(&views, &view->span)) {
        chunks_unmap(block->chunks, NULL, view->span.start);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    LIST_INSERT_HEAD(&block->views, view, in_block);
    return CUDA_SUCCESS;
}

CUresult block_map(struct block *block, CUdeviceptr address, size_t bytes)
{
    if (bytes == 0 || bytes > block->bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (bytes < block->bytes) /* the driver maps only whole handles */
        return CUDA_ERROR_NOT_SUPPORTED;
    struct view *view = malloc(sizeof *view);
    if (!view)
        return CUDA_ERROR_OUT_OF_MEMORY;

    *view = (struct view){.span = {address, bytes}, .block = block};
    pthread_mutex_lock(&blocks_lock);
    CUresult result = add_view(view);
    pthread_mutex_unlock(&blocks_lock);
    if (result != CUDA_SUCCESS)
        free(view);
    return result;
}

/* The view with the lowest address in the range, or NULL. */
static struct view *first_view(CUdeviceptr start, CUdeviceptr end)
{
    struct view *first = NULL;
    for (struct view *view; start < end && (view = spans_find(&views, start, end - start));) {
        first = view;
        end = view->span.start;
    }
    return first;
}

static void change_access(struct access *access, const CUmemAccessDesc *change)
{
    if (change->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        (unsigned)change->location.id >= SLICE_MAX_CARDS)
        return;
    uint64_t bit = UINT64_C(1) << change->location.id;
    bool writes = change->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    access->readers = change->flags ? access->readers | bit : access->readers & ~bit;
    access->writers = writes ? access->writers | bit : access->writers & ~bit;
}

CUresult blocks_set_access(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                           size_t count)
{
    if (!may_exist())
        return DRIVER(cuMemSetAccess)(address, bytes, access, count);

    pthread_mutex_lock(&blocks_lock);
    CUresult result = DRIVER(cuMemSetAccess)(address, bytes, access, count);
    CUdeviceptr end = result == CUDA_SUCCESS ? address + bytes : address;
    for (struct view *view; (view = first_view(address, end));) {
        for (size_t i = 0; i < count; i++)
            change_access(&view->access, &access[i]);
        address = view->span.start + view->span.size;
    }
    pthread_mutex_unlock(&blocks_lock);
    return result;
}

/* The driver would let a range end between two chunks. */
static bool cuts_a_view(CUdeviceptr address)
{
    const struct view *view = spans_find(&views, address, 1);
    return view && view->span.start != address;
}

CUresult blocks_unmap(CUdeviceptr address, size_t bytes)
{
    if (!may_exist())
        return DRIVER(cuMemUnmap)(address, bytes);

    pthread_mutex_lock(&blocks_lock);
    CUresult result = cuts_a_view(address) || cuts_a_view(address + bytes)
                          ? CUDA_ERROR_INVALID_VALUE
                          : DRIVER(cuMemUnmap)(address, bytes);
    for (struct view *view;
         result == CUDA_SUCCESS && (view = spans_take(&views, address, bytes));) {
        LIST_REMOVE(view, in_block);
        free_if_unused(view->block);
        free(view);
    }
    pthread_mutex_unlock(&blocks_lock);
    return result;
}

bool blocks_find(CUdeviceptr address, size_t bytes, bool retain, struct block_view *ret)
{
    if (!may_exist())
        return false;

    pthread_mutex_lock(&blocks_lock);
    const struct view *view = first_view(address, address + bytes);
    if (view) {
        struct block *block = view->block;
        block->handles += retain;
        *ret = (struct block_view){block, view->span.start, view->span.size,
                                   card_device(block->card), block->hidden};
    }
    pthread_mutex_unlock(&blocks_lock);
    return view;
}

CUresult block_pin(struct block *block, int64_t *ret_spilled_bytes)
{
    pthread_mutex_lock(&blocks_lock);
    if (!block->pinned && card_try_add(block->card, SLICE_FIXED, (int64_t)block->bytes)) {
        for (struct chunk *chunk = block->chunks; chunk; chunk = chunk->next)
            moves_remove(chunk);
        block->pinned = true;
    }
    bool pinned = block->pinned;
    *ret_spilled_bytes = spilled_bytes_of(block);
    pthread_mutex_unlock(&blocks_lock);
    return pinned ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult block_driver_handle(struct block *block, CUmemGenericAllocationHandle *ret)
{
    pthread_mutex_lock(&blocks_lock);
    bool whole = !block->chunks->next;
    *ret = block->chunks->handle;
    pthread_mutex_unlock(&blocks_lock);
    return whole ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
