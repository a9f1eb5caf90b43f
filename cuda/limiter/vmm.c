/*
 * Hooks for virtual memory management. Physical memory belongs to no context, and is charged to the
 * card that it is on until its last handle and its last mapping are gone. For a claim that spills
 * it is a block where it can be, behind a handle of ours.
 */

#include <pthread.h>
#include <stdlib.h>

#include "cuda/limiter/allowance.h"
#include "cuda/limiter/blocks.h"
#include "cuda/limiter/caches.h"
#include "cuda/limiter/charges.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/spans.h"
#include "cuda/limiter/ties.h"

struct physical {
    struct card *card; /* NULL on the host, where it costs nothing but bars a checkpoint */
    int64_t bytes;
    int64_t references;
};

/* A mapping, or a handle that the program has yet to release `count` times. */
struct reference {
    struct span span;
    struct physical *physical;
    int64_t count;
    struct reference *next; /* while it is being unmapped */
};

/* Taken before the cards' lock, and never held over a call to the driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct spans handles, mappings;

static void let_go(struct physical *physical)
{
    if (--physical->references > 0)
        return;
    if (physical->card)
        card_refund(physical->card, physical->bytes);
    else
        ties_count_on_host(-1);
    free(physical);
}

/* If the host has no memory for the record, the charge stays until the process ends. */
static void record(struct spans *spans, struct span span, struct physical *physical)
{
    struct reference *reference = spans_find(spans, span.start, span.size);
    if (reference && reference->physical == physical) {
        reference->count++;
    } else if ((reference = malloc(sizeof *reference))) {
        *reference = (struct reference){.span = span, .physical = physical, .count = 1};
        if (!spans_add(spans, &reference->span))
            free(reference);
    }
}

/* Makes `span` refer to what `key` does, unless that is imported. */
static void share(const struct spans *from, uint64_t key, struct spans *to, struct span span)
{
    pthread_mutex_lock(&lock);
    const struct reference *source = spans_find(from, key, 1);
    if (source) {
        source->physical->references++;
        record(to, span, source->physical);
    }
    pthread_mutex_unlock(&lock);
}

static CUresult pay(struct card *card, size_t size, struct physical **ret)
{
    struct physical *physical = size <= MAX_ALLOCATION_BYTES ? malloc(sizeof *physical) : NULL;
    if (!physical)
        return CUDA_ERROR_OUT_OF_MEMORY;

    *physical = (struct physical){.card = card, .bytes = (int64_t)size, .references = 1};
    CUresult result = CUDA_SUCCESS;
    if (card)
        result = TRIMMING_IF_FULL(card, card_charge(card, physical->bytes));
    else
        ties_count_on_host(1);
    if (result == CUDA_SUCCESS)
        *ret = physical;
    else
        free(physical);
    return result;
}

/* A network card or a sparse array would go on using the old pages. What makes no sense is left to
 * the driver. */
static bool can_move(size_t size, const CUmemAllocationProp *properties, unsigned long long flags)
{
    return properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
           !properties->allocFlags.gpuDirectRDMACapable && !properties->allocFlags.usage &&
           flags == 0 && size > 0 && size % BLOCK_BYTES == 0;
}

static CUresult create_block(CUmemGenericAllocationHandle *handle, struct card *card, size_t size,
                             const CUmemAllocationProp *properties)
{
    struct block *block;
    CUresult result = block_new(card, size, properties, false, &block);
    if (result == CUDA_SUCCESS)
        *handle = (uintptr_t)block;
    return result;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    if (!handle || !prop || cards_inherited())
        return DRIVER(cuMemCreate)(handle, size, prop, flags);

    struct card *card = NULL;
    bool on_card = prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    CUresult result = on_card ? card_find(prop->location.id, &card) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS)
        return result;
    if (card && can_move(size, prop, flags) && blocks_suit(card))
        return create_block(handle, card, size, prop);

    struct physical *physical;
    result = pay(card, size, &physical);
    if (result != CUDA_SUCCESS)
        return result;

    result = DRIVER(cuMemCreate)(handle, size, prop, flags);
    pthread_mutex_lock(&lock);
    if (result == CUDA_SUCCESS)
        record(&handles, (struct span){*handle, 1}, physical);
    else
        let_go(physical);
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    struct block *block = block_of_handle(handle);
    if (block && (offset || flags))
        return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_NOT_SUPPORTED;
    if (block)
        return block_map(block, ptr, size);

    CUresult result = DRIVER(cuMemMap)(ptr, size, offset, handle, flags);
    if (result == CUDA_SUCCESS)
        share(&handles, handle, &mappings, (struct span){ptr, size});
    return result;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    return blocks_set_access(ptr, size, desc, count);
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *prop,
                                                CUmemGenericAllocationHandle handle)
{
    const struct block *block = prop ? block_of_handle(handle) : NULL;
    if (!block)
        return DRIVER(cuMemGetAllocationPropertiesFromHandle)(prop, handle);
    *prop = *block_properties(block);
    return CUDA_SUCCESS;
}

/* Memory from cuMemAlloc has no handle. */
static CUresult give_retained(CUmemGenericAllocationHandle *handle, const struct block_view *view)
{
    if (handle && !view->hidden) {
        *handle = (uintptr_t)view->block;
        return CUDA_SUCCESS;
    }
    block_release(view->block);
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    struct block_view view;
    if (blocks_find((uintptr_t)addr, 1, true, &view))
        return give_retained(handle, &view);

    CUresult result = DRIVER(cuMemRetainAllocationHandle)(handle, addr);
    if (result == CUDA_SUCCESS)
        share(&mappings, (uintptr_t)addr, &handles, (struct span){*handle, 1});
    return result;
}

/*
 * Once the driver is done with a handle or an address, another thread may be given it. So records
 * go before the call, and come back if it fails.
 */
static void conclude(struct spans *spans, struct span span, struct physical *physical,
                     CUresult result)
{
    pthread_mutex_lock(&lock);
    if (result == CUDA_SUCCESS)
        let_go(physical);
    else
        record(spans, span, physical);
    pthread_mutex_unlock(&lock);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    if (cards_inherited())
        return DRIVER(cuMemRelease)(handle);

    struct block *block = block_of_handle(handle);
    if (block) {
        block_release(block);
        return CUDA_SUCCESS;
    }

    pthread_mutex_lock(&lock);
    struct reference *reference = spans_find(&handles, handle, 1);
    struct physical *physical = reference ? reference->physical : NULL;
    if (reference && --reference->count == 0)
        free(spans_take(&handles, handle, 1));
    pthread_mutex_unlock(&lock);

    CUresult result = DRIVER(cuMemRelease)(handle);
    if (physical)
        conclude(&handles, (struct span){handle, 1}, physical, result);
    return result;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    if (cards_inherited())
        return DRIVER(cuMemUnmap)(ptr, size);

    struct reference *going = NULL;
    pthread_mutex_lock(&lock);
    for (struct reference *mapping; (mapping = spans_take(&mappings, ptr, size)); going = mapping)
        mapping->next = going;
    pthread_mutex_unlock(&lock);

    CUresult result = blocks_unmap(ptr, size);
    for (struct reference *next; going; going = next) {
        next = going->next;
        conclude(&mappings, going->span, going->physical, result);
        free(going);
    }
    return result;
}
