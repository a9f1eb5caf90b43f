#include "cuda/limiter/parking.h"

#include <sys/mman.h>

#include "cuda/limiter/block.h"
#include "cuda/limiter/charges.h"
#include "cuda/limiter/futex.h"
#include "cuda/limiter/pause.h"
#include "cuda/limiter/ram.h"

/* Nothing is lost while a chunk waits for pinned RAM, and to give up ends the job. */
#define REFILL_TRIES 60
#define REFILL_PAUSE_NS (1000 * MS)

/* In the order in which they come back: as if all had been spilled in turn. */
static struct place parked = TAILQ_HEAD_INITIALIZER(parked);

/* A child that kept the copy would keep its RAM. */
static void *new_copy(size_t bytes)
{
    void *copy = ram_node_has_room((int64_t)bytes)
                     ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                     : MAP_FAILED;
    if (copy == MAP_FAILED)
        return NULL;
    madvise(copy, bytes, MADV_DONTFORK);
    return copy;
}

static CUresult park(struct chunk *chunk)
{
    struct card *card = chunk->block->card;
    void *copy = new_copy(chunk->bytes);
    if (!copy)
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
    if (chunk->on_host) {
        TAILQ_INSERT_HEAD(&parked, chunk, in_place);
    } else {
        TAILQ_INSERT_TAIL(&parked, chunk, in_place);
        card_add(card, SLICE_SPILLED, (int64_t)chunk->bytes);
        card_add(card, SLICE_RESIDENT, -(int64_t)chunk->bytes);
    }
    return CUDA_SUCCESS;
}

/* No new block gets its room while the claim is told to leave. */
static void lock_finished_blocks(void)
{
    pthread_mutex_lock(&blocks_lock);
    while (blocks_unfinished > 0) {
        pthread_mutex_unlock(&blocks_lock);
        sleep_ns(MS);
        pthread_mutex_lock(&blocks_lock);
    }
}

bool parking_begin(void)
{
    lock_finished_blocks();
    for (struct card *card = NULL; (card = cards_next(card));)
        for (struct chunk *chunk; (chunk = moves_first(card, false) ?: moves_first(card, true));)
            if (pause_enter_context_of(card) != CUDA_SUCCESS || park(chunk) != CUDA_SUCCESS)
                return false;
    return !chunks_are_on_host(); /* a block that is being pinned is in no list */
}

static CUresult refill(struct chunk *chunk, CUdevice device)
{
    for (int tries = 1;; tries++) {
        CUresult result = chunk_refill_on_host(chunk, chunk->parked, device);
        if (result != CUDA_ERROR_OUT_OF_MEMORY || tries == REFILL_TRIES)
            return result;
        sleep_ns(REFILL_PAUSE_NS);
    }
}

static CUresult unpark(struct chunk *chunk)
{
    const struct block *block = chunk->block;
    const CUdevice device = card_device(block->card);
    CUresult result = pause_enter_context_of(block->card);
    if (result == CUDA_SUCCESS)
        result = refill(chunk, device);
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
