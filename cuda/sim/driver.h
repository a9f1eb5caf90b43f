/* The state of the simulated libcuda in one process. One lock guards all of it. */
#pragma once

#include "cuda/cuda_abi.h"
#include "cuda/sim/card.h"
#include "cuda/sim/exports.h"

struct context {
    struct device *device;
    bool alive; /* the struct outlives the context, so that a stale handle is an error */
    unsigned flags;
    int64_t busy_until_ns; /* when the work that was queued ends, on the monotonic clock */
    struct allocation *allocations;
    struct region *open_block; /* where the next small allocation goes */
};

struct device {
    struct sim_seat seat;
    struct context primary;
    int primary_users;
    CUdevice ordinal;
};

/* Takes the lock. Fails before cuInit, and in a process forked after it. */
CUresult driver_enter(void);

/* Drops the lock and returns `result`. */
CUresult driver_leave(CUresult result);

/* Evaluates a CUresult expression under the lock. */
#define LOCKED(expression)                                            \
    ({                                                                \
        CUresult entered = driver_enter();                            \
        entered == CUDA_SUCCESS ? driver_leave(expression) : entered; \
    })

/* Needs no lock, as devices are fixed by cuInit. */
CUresult driver_device(CUdevice ordinal, struct device **ret);

/* The calling thread's context. */
CUresult context_current(struct context **ret);

/* Only the default streams are simulated. */
static inline bool stream_exists(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}
