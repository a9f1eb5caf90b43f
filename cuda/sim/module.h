/* Modules, which are loaded from PTX, bare or in a fat binary. */
#pragma once

#include "cuda/sim/driver.h"
#include "cuda/sim/ptx/ptx.h"

struct function {
    struct object object;
    struct ptx_program *program;
    const struct ptx_kernel *kernel;
    CUdeviceptr globals;
    size_t max_dynamic_bytes; /* of shared memory */
    int carveout_percent;
};

CUresult function_find(CUfunction handle, struct function **ret);

int function_multiprocessors(const struct function *function); /* of its card */

/* How many blocks of this size fit on one multiprocessor at once. */
int function_resident_blocks(const struct function *function, size_t threads, size_t dynamic_bytes);
