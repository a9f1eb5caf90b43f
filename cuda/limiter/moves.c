/*
 * Moving a block's chunks between the card and host RAM. The driver does not tell which memory is
 * in use, so the last to reach the card is the first to leave it, and the first to come back.
 */

#include <sys/param.h>

#include "cuda/limiter/block.h"
#include "cuda/limiter/charges.h"
#include "cuda/limiter/report.h"

static struct place *place_of(const struct card *card, bool on_host)
{
    static struct place places[SLICE_MAX_CARDS][2];
    struct place *place = &places[card_device(card)][on_host];
    if (TAILQ_EMPTY(place))
        TAILQ_INIT(place);
    return place;
}

void moves_enter(struct chunk *chunk)
{
    struct place *place = place_of(chunk->block->card, chunk->on_host);
    if (!chunk->block->pinned)
        TAILQ_INSERT_HEAD(place, chunk, in_place);
}

void moves_remove(struct chunk *chunk)
{
    struct place *place = place_of(chunk->block->card, chunk->on_host);
    if (!chunk->block->pinned)
        TAILQ_REMOVE(place, chunk, in_place);
}

struct chunk *moves_first(const struct card *card, bool on_host)
{
    return TAILQ_FIRST(place_of(card, on_host));
}

/* Both lists of chunks cover the same offsets, and end at `end`. */
static CUresult remap(const struct view *view, const struct chunk *from, const struct chunk *to,
                      const struct chunk *end)
{
    CUdeviceptr base = view->span.start;

    chunks_unmap(from, end, base);
    CUresult result = chunks_map(to, end, base, view->access);
    if (result != CUDA_SUCCESS && chunks_map(from, end, base, view->access) != CUDA_SUCCESS)
        report("the driver refuses to map the memory at %#llx again", base);
    return result;
}

static CUresult remap_all(const struct chunk *old, const struct chunk *new)
{
    const struct view *view;
    LIST_FOREACH(view, &old->block->views, in_block)
    {
        CUresult result = remap(view, old, new, old->next);
        if (result == CUDA_SUCCESS)
            continue;
        for (const struct view *done = LIST_FIRST(&old->block->views); done != view;
             done = LIST_NEXT(done, in_block))
            remap(done, new, old, old->next);
        return result;
    }
    return CUDA_SUCCESS;
}

/* Puts a new chunk at the head of a list. */
static CUresult prepend(struct block *block, size_t offset, size_t bytes, bool on_host,
                        struct chunk **list)
{
    struct chunk *chunk;
    CUresult result = chunk_new(&block->properties, offset, bytes, on_host, &chunk);
    if (result == CUDA_SUCCESS) {
        chunk->block = block;
        chunk->next = *list;
        *list = chunk;
    }
    return result;
}

static void substitute(struct chunk *old, struct chunk *new)
{
    struct chunk **link = &old->block->chunks;
    while (*link != old)
        link = &(*link)->next;
    *link = new;

    moves_remove(old);
    for (; new != old->next; new = new->next)
        moves_enter(new);
    chunks_free(old, old->next);
}

/* Leaves the chunk's first `card_bytes` on the card, and the rest in host RAM. */
static CUresult move(struct chunk *old, size_t card_bytes)
{
    struct block *block = old->block;
    struct chunk *new = old->next;
    CUresult result = CUDA_SUCCESS;

    if (card_bytes < old->bytes)
        result = prepend(block, old->offset + card_bytes, old->bytes - card_bytes, true, &new);
    if (result == CUDA_SUCCESS && card_bytes > 0)
        result = prepend(block, old->offset, card_bytes, false, &new);
    if (result == CUDA_SUCCESS)
        result = chunks_copy(new, old->next, old, card_device(block->card));
    if (result == CUDA_SUCCESS)
        result = remap_all(old, new);
    if (result == CUDA_SUCCESS)
        substitute(old, new);
    else
        chunks_free(new, old->next);
    return result;
}

/* Somebody else's promise is at stake, and the bookings have left room for it: no budget counts. */
CUresult blocks_spill(struct card *card)
{
    CUresult result = CUDA_ERROR_NOT_FOUND;

    pthread_mutex_lock(&blocks_lock);
    struct chunk *chunk = moves_first(card, false);
    if (chunk) {
        int64_t bytes = (int64_t)chunk->bytes;
        card_add(card, SLICE_SPILLED, bytes);
        result = move(chunk, 0);
        card_add(card, result == CUDA_SUCCESS ? SLICE_RESIDENT : SLICE_SPILLED, -bytes);
    }
    pthread_mutex_unlock(&blocks_lock);
    return result;
}

/* The room is charged already. */
static CUresult fetch(struct chunk *chunk, int64_t bytes)
{
    struct card *card = chunk->block->card;
    CUresult result = move(chunk, (size_t)bytes);
    card_add(card, result == CUDA_SUCCESS ? SLICE_SPILLED : SLICE_RESIDENT, -bytes);
    return result;
}

static int64_t least_to_fetch(const struct chunk *chunk)
{
    return block_is_divisible(chunk->block) ? BLOCK_BYTES : (int64_t)chunk->bytes;
}

CUresult blocks_fetch(struct card *card, int64_t most_bytes)
{
    pthread_mutex_lock(&blocks_lock);
    struct chunk *chunk = moves_first(card, true);
    while (chunk && least_to_fetch(chunk) > most_bytes)
        chunk = TAILQ_NEXT(chunk, in_place);

    int64_t bytes = chunk ? MIN((int64_t)chunk->bytes, most_bytes) : 0;
    CUresult result = chunk && card_try_add(card, SLICE_RESIDENT, bytes) ? fetch(chunk, bytes)
                                                                         : CUDA_ERROR_NOT_FOUND;
    pthread_mutex_unlock(&blocks_lock);
    return result;
}

CUresult block_fetch_pinned(struct block *block, int64_t *charged_bytes)
{
    CUresult result = CUDA_SUCCESS;

    pthread_mutex_lock(&blocks_lock);
    for (struct chunk *chunk = block->chunks, *next; chunk && result == CUDA_SUCCESS;
         chunk = next) {
        next = chunk->next;
        if (chunk->on_host) {
            *charged_bytes -= (int64_t)chunk->bytes;
            result = fetch(chunk, (int64_t)chunk->bytes);
        }
    }
    pthread_mutex_unlock(&blocks_lock);
    return result;
}

struct movable blocks_movable(struct card *card)
{
    pthread_mutex_lock(&blocks_lock);
    struct movable movable = {.resident = !TAILQ_EMPTY(place_of(card, false))};
    int64_t *least = &movable.least_spilled_bytes;
    for (const struct chunk *chunk = moves_first(card, true); chunk && *least != BLOCK_BYTES;
         chunk = TAILQ_NEXT(chunk, in_place))
        *least = *least ? MIN(*least, least_to_fetch(chunk)) : least_to_fetch(chunk);
    pthread_mutex_unlock(&blocks_lock);
    return movable;
}
