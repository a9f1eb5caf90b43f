/* What a graph's allocation nodes ask of each device. */
#pragma once

#include "cuda/cuda_abi.h"
#include "lib/slice/limits_page.h"

/*
 * The most that is allocated at once if the nodes run in the order of their making. The driver
 * needs more where it cannot reuse memory, as across branches.
 */
struct graph_demand {
    bool any;
    size_t peak_bytes[SLICE_MAX_CARDS]; /* by device */
};

CUresult graph_demand_measure(CUgraph graph, struct graph_demand *ret);
