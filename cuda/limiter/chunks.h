/*
 * Physical memory in pieces, each on the card or in host RAM, and the driver's calls that make, map
 * and copy them. This keeps no books and takes no lock.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "cuda/cuda_abi.h"

/* What moves at a time. A move holds this much twice, and no chunk is larger unless it is whole. */
#define CHUNK_BYTES ((size_t)64 << 20)

struct block;

struct chunk {
    struct chunk *next; /* in its block */
    TAILQ_ENTRY(chunk) in_place;
    struct block *block;
    size_t offset, bytes;
    CUmemGenericAllocationHandle handle;
    bool on_host;
    void *parked; /* its content, while it has no handle */
};

/* Who may use a mapping: a bit for each device. */
struct access {
    uint64_t readers, writers;
};

/* Whether the device can map host RAM at its own addresses. */
bool chunks_can_spill(CUdevice device);

/* Whether any chunk of this process has a handle to host memory. */
bool chunks_are_on_host(void);

/* `properties` are those that it has on the card. */
CUresult chunk_new(const CUmemAllocationProp *properties, size_t offset, size_t bytes, bool on_host,
                   struct chunk **ret);

/* These take the chunks from `first` up to `end`, which may be NULL. */
void chunks_free(struct chunk *first, const struct chunk *end);

/* `base` is the address of the block's first byte. All or none. */
CUresult chunks_map(const struct chunk *first, const struct chunk *end, CUdeviceptr base,
                    struct access access);
void chunks_unmap(const struct chunk *first, const struct chunk *end, CUdeviceptr base);

/* Frees a chunk's memory, and keeps its place in the block. */
void chunk_vacate(struct chunk *chunk);

/* The rest copy, in the current context, and wait. The first is to chunks of the same offsets. */
CUresult chunks_copy(const struct chunk *first, const struct chunk *end, const struct chunk *from,
                     CUdevice device);
CUresult chunk_read(const struct chunk *chunk, void *to, CUdevice device);

/* For one that was vacated. It takes the place of `from` in RAM, so nothing is kept free. */
CUresult chunk_refill_on_host(struct chunk *chunk, const void *from, CUdevice device);
