/*
 * cuda.h as a library that implements it needs it: each version of a call is declared under its
 * exported name, with no macro that turns cuMemAlloc into cuMemAlloc_v2, and is exported if
 * defined.
 */
#pragma once

#define __CUDA_API_VERSION_INTERNAL // NOLINT(*-reserved-identifier): NVIDIA's name
#define CUDA_ENABLE_DEPRECATED

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#undef cuGetProcAddress_v2
