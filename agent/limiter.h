/* The limiter's copies on the node: one directory for each version, named by a hash of its content,
 * so that an upgrade never touches a file that a pod has mapped. */
#pragma once

#include "lib/base/error.h"

/* Within a version's directory. */
#define LIMITER_LIB_SUBDIR "lib"
#define LIMITER_BIN_SUBDIR "bin"
#define LIMITER_PRELOAD_FILE "ld.so.preload"
#define LIMITER_EMPTY_SUBDIR "empty"

/* In its bin. They come and go with the limiter, whose pages they read. */
#define LIMITER_SMI "gpupool-smi"
#define LIMITER_SMI_TWIN "gpupool-smi-nvml"

/* The version of the files in `source`. Free it. */
int limiter_version(const char *source, char **ret, struct error *err);

/* Makes whatever is missing or wrong in that version's directory. */
int limiter_install(const char *source, const char *directory, struct error *err);
