/*
 * Memory that the driver keeps for reuse: each memory pool's, and each card's for graphs. The
 * driver decides when a cache grows and shrinks, so each is charged whatever the driver says that
 * it has reserved. Thread-safe. No lock is held while the driver waits for the GPU.
 */
#pragma once

#include "cuda/limiter/cards.h"

struct cache;

/* What was charged ahead of a call that may make a cache grow. */
struct growth {
    struct cache *cache;
    int64_t reserved_before_bytes;
    int64_t expected_bytes;
};

/* Finds or starts the cache of a pool or, if `pool` is NULL, of the card's graphs. A pool of host
 * memory has no card, and costs nothing. */
CUresult cache_open(struct card *card, CUmemoryPool pool, struct cache **ret);

struct cache *cache_find(CUmemoryPool pool); /* NULL if it is not open */
struct card *cache_card(const struct cache *cache);

/* Charges for the part of `bytes` that the cache has no idle memory for. */
CUresult cache_begin_growth(struct cache *cache, size_t bytes, struct growth *ret);

/* Charges what the cache now holds. False if it outgrew both the estimate and the limit. */
bool cache_end_growth(struct growth growth);

/* A pool that is destroyed keeps its memory until its last allocation is freed. Each holds it. */
void cache_hold(struct cache *cache);
void cache_drop(struct cache *cache);
CUresult cache_destroy_pool(CUmemoryPool pool);

/* After a call in which caches may have shrunk. One load, if there are none. Returns `result`. */
CUresult caches_settle(CUresult result);

/* Has the driver give up the idle memory of a card's caches. True if there was any. */
bool caches_trim(struct card *card);

/* Evaluates `call` once more if that may help: the driver, too, trims before it runs out. */
#define TRIMMING_IF_FULL(card, call)                                            \
    ({                                                                          \
        CUresult first = (call);                                                \
        first == CUDA_ERROR_OUT_OF_MEMORY &&caches_trim(card) ? (call) : first; \
    })
