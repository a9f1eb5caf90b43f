/* The memory of graphs that have allocation nodes, which the driver takes when they are to run. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "cuda/cuda_abi.h"

/* How many executable graphs have such nodes. */
extern _Atomic int graphs_allocating;

/* Has the driver take the graph's memory, if it needs any, and charges for it. */
CUresult graphs_provide(CUgraphExec exec, CUstream stream);

/* The launch must not go ahead if this fails. */
static inline CUresult graphs_before_launch(CUgraphExec exec, CUstream stream)
{
    bool none = atomic_load_explicit(&graphs_allocating, memory_order_relaxed) == 0;
    return none ? CUDA_SUCCESS : graphs_provide(exec, stream);
}
