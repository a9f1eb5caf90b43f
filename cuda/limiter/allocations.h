/* The steps that all memory takes which belongs to a context. See holdings.h for the keys. */
#pragma once

#include "cuda/limiter/accounts.h"

/* Reserves in the account of the calling thread's context. Commit or release it. */
CUresult allocation_begin(size_t bytes, struct reservation *ret);

struct pending_free {
    uint64_t key;
    int64_t bytes; /* 0 for memory that is in no account */
    struct reservation reservation;
};

struct pending_free allocation_begin_free(uint64_t key);

/* Refunds the memory, or puts it back in its account. Returns `result`, which is the driver's. */
CUresult allocation_end_free(const struct pending_free *pending, CUresult result);
