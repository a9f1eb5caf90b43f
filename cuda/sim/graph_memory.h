/*
 * Allocations that graphs make. Each has its address from the start. The card's memory is taken
 * when a graph is uploaded or launched, is shared by graphs, and is kept until it is trimmed.
 */
#pragma once

#include "cuda/sim/engine.h"
#include "cuda/sim/space.h"

struct works VECTOR(struct work *);

/* Sets `params->dptr`. */
CUresult graph_memory_alloc_work(CUDA_MEM_ALLOC_NODE_PARAMS_v2 *params, struct work **ret);
CUresult graph_memory_free_work(CUdeviceptr address, struct work **ret);

bool is_graph_memory_work(const struct work *work);
CUDA_MEM_ALLOC_NODE_PARAMS graph_memory_params(const struct work *work);

/* Whether it would allocate what is still allocated, or free what is not. */
CUresult graph_memory_check_launch(const struct works *works, bool frees_first);

/* Takes from each card what the work needs at its peak. */
CUresult graph_memory_reserve(const struct works *works);

/* Frees an allocation outside any graph, as of the end of `after`, which may be NULL. */
CUresult graph_memory_free(struct mapping *mapping, struct op *after);
