/*
 * The allocations of one context, and what they cost the card. Pure, and constant in time.
 *
 * A large allocation costs whole blocks. The driver packs small ones into shared blocks, by rules
 * that we need not know: the addresses show which blocks are in use, and each is paid for once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In place of an address, for memory that shows none. Small ones are taken to pack perfectly. */
#define HOLDINGS_NO_ADDRESS (UINT64_C(1) << 63)

static inline uint64_t holdings_key_of_handle(const void *handle)
{
    return HOLDINGS_NO_ADDRESS | (uintptr_t)handle;
}

static inline uint64_t holdings_key_of_setting(uint64_t account_id, unsigned setting)
{
    return HOLDINGS_NO_ADDRESS | HOLDINGS_NO_ADDRESS >> 1 | account_id << 8 | setting;
}

/* From non-zero keys to non-zero values. */
struct holdings_table {
    struct holdings_cell *cells;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

/* All zero when empty. */
struct holdings {
    int64_t cost_bytes;
    int64_t slack_bytes;          /* the unused part of shared blocks */
    int64_t packed_bytes;         /* of small allocations with no address */
    struct holdings_table sizes;  /* address -> bytes */
    struct holdings_table blocks; /* shared block -> bytes in use */
};

void holdings_done(struct holdings *holdings);

/* What an allocation is likely to add to the cost. Its address has the last word. */
int64_t holdings_estimate(const struct holdings *holdings, int64_t bytes);

/* Replaces any allocation at that address. False if the host is out of memory. */
bool holdings_add(struct holdings *holdings, uint64_t address, int64_t bytes);

/* Returns the size of the allocation, or 0 if there was none. */
int64_t holdings_remove(struct holdings *holdings, uint64_t address);
