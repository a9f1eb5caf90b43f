/* Allocations from memory pools, as the calls that free any kind of memory need them. */
#pragma once

#include "cuda/cuda_abi.h"

struct pooled;

/* Before a free, after which another thread may get the same address. NULL if it is no pool's. */
struct pooled *pools_begin_free(CUdeviceptr address);

/* Accepts NULL. Returns `result`, which is the driver's. */
CUresult pools_end_free(struct pooled *pooled, CUresult result);
