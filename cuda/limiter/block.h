/* What blocks.c, moves.c and parking.c share. */
#pragma once

#include <pthread.h>

#include "cuda/limiter/blocks.h"
#include "cuda/limiter/chunks.h"
#include "cuda/limiter/spans.h"

struct view {
    struct span span;
    struct block *block;
    LIST_ENTRY(view) in_block;
    struct access access;
};

struct block {
    struct span handle;
    struct card *card;
    size_t bytes;
    CUmemAllocationProp properties;
    struct chunk *chunks; /* by offset */
    LIST_HEAD(, view) views;
    int64_t handles;
    bool hidden, pinned;
};

/* Over every block, and held over the driver's calls on them. Taken before the cards' lock. */
extern pthread_mutex_t blocks_lock;

/* Those that are being made, whose chunks are in no list yet. */
extern int64_t blocks_unfinished;

/* Only a block in one piece can be exported. */
static inline bool block_is_divisible(const struct block *block)
{
    return block->properties.requestedHandleTypes == CU_MEM_HANDLE_TYPE_NONE;
}

TAILQ_HEAD(place, chunk);

/* Makes a chunk one that may move, or no longer. Those of a pinned block never are. */
void moves_enter(struct chunk *chunk);
void moves_remove(struct chunk *chunk);

/* The next that would leave the card, or the host. NULL if there is none. */
struct chunk *moves_first(const struct card *card, bool on_host);
