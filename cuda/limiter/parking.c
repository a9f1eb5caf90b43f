#include "cuda/limiter/parking.h"

#include <sys/mman.h>

#include "cuda/limiter/block.h"
#include "cuda/limiter/charges.h"
#include "cuda/limiter/pause.h"

/* In the order in which they come back. */
static struct place parked = TAILQ_HEAD_INITIALIZER(parked);

static CUresult park(struct chunk *chunk)
{
    struct card *card = chunk->block->card;
    void *copy =
        mmap(NULL, chunk->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = chunk_read(chunk, copy, card_device(card));
    if (result != CUDA_SUCCESS) {
        munmap(copy, chunk->bytes);
        return result;
    }

    for (const struct view *view = LIST_FIRST(&chunk->block->views); view;
         view = LIST_NEXT(view, in_block))
        chunks_unmap(chunk, chunk->next, view->span.start);
    moves_remove(chunk);
    chunk_vacate(chunk);
    chunk->parked = copy;
    TAILQ_INSERT_HEAD(&parked, chunk, in_place);
    if (!chunk->on_host) {
        card_add(card, SLICE_SPILLED, (int64_t)chunk->bytes);
        card_add(card, SLICE_RESIDENT, -(int64_t)chunk->bytes);
    }
    return CUDA_SUCCESS;
}

bool parking_begin(void)
{
    pthread_mutex_lock(&blocks_lock);
    for (struct card *card = NULL; (card = cards_next(card));)
        for (struct chunk *chunk; (chunk = moves_first(card, false) ?: moves_first(card, true));)
            if (pause_enter_context_of(card) != CUDA_SUCCESS || park(chunk) != CUDA_SUCCESS)
                return false;
    return true;
}

static CUresult unpark(struct chunk *chunk)
{
    const struct block *block = chunk->block;
    const CUdevice device = card_device(block->card);
    CUresult result = pause_enter_context_of(block->card);
    if (result == CUDA_SUCCESS)
        result = chunk_refill_on_host(chunk, chunk->parked, device);
    for (const struct view *view = LIST_FIRST(&block->views); view && result == CUDA_SUCCESS;
         view = LIST_NEXT(view, in_block))
        result = chunks_map(chunk, chunk->next, view->span.start, view->access);
    if (result != CUDA_SUCCESS)
        return result;

    munmap(chunk->parked, chunk->bytes);
    chunk->parked = NULL;
    TAILQ_REMOVE(&parked, chunk, in_place);
    moves_enter(chunk);
    return CUDA_SUCCESS;
}

bool parking_end(void)
{
    while (!TAILQ_EMPTY(&parked))
        if (unpark(TAILQ_FIRST(&parked)) != CUDA_SUCCESS)
            return false;
    pthread_mutex_unlock(&blocks_lock);
    return true;
}
