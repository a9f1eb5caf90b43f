/* Modules, which are loaded from PTX. */
#pragma once

#include "cuda/sim/driver.h"
#include "cuda/sim/ptx/ptx.h"

struct function {
    struct object object;
    struct ptx_program *program;
    const struct ptx_kernel *kernel;
    CUdeviceptr globals;
};

CUresult function_find(CUfunction handle, struct function **ret);
