/* nvml.h as a library that implements it needs it. See cuda_abi.h. */
#pragma once

#define NVML_NO_UNVERSIONED_FUNC_DEFS

#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop
