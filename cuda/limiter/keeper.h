/*
 * One thread for each gated card that this process uses. It asks for the lease, hands out tickets
 * so that only a few milliseconds of work are in flight, and says when that work has drained.
 */
#pragma once

#include "cuda/cuda_abi.h"
#include "cuda/limiter/batches.h"
#include "cuda/limiter/lease.h"
#include "cuda/limiter/tickets.h"

/* Lasts as long as the process. */
struct keeper {
    struct lease lease;
    struct tickets tickets;
    struct allowance allowance; /* for other threads than its own */
    _Atomic bool running;

    /* Its thread's own. */
    int64_t finished;
    int64_t finished_ns;
    struct batches batches;
};

/* These two report their failures. The thread starts only when it is first needed. */
CUresult keeper_find(CUdevice device, struct keeper **ret);
CUresult keeper_start(struct keeper *keeper);

/* Whether work may start with no ticket. */
bool keeper_is_needless(struct keeper *keeper);
