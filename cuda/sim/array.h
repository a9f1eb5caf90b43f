/* Arrays. Their layout is the driver's secret, and takes more than their elements do. */
#pragma once

#include "cuda/sim/driver.h"

/* Rows in layers, somewhere in the address space. */
struct layout {
    CUdeviceptr address;
    size_t row_bytes;
    size_t pitch;
    size_t rows;
    size_t layers;
};

CUresult array_layout(CUarray handle, struct layout *ret);
