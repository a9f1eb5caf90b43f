/* The static program's way to the driver. */

#include <limits.h>

#include "cuda/tools/smi/usage.h"

#define TWIN_SUFFIX "-nvml"

const char *usage_ask_driver(struct usage *usage, char **argv)
{
    (void)usage;
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path - sizeof TWIN_SUFFIX);
    if (length > 0) {
        memcpy(path + length, TWIN_SUFFIX, sizeof TWIN_SUFFIX);
        execv(path, argv);
    }
    return "cannot run gpupool-smi" TWIN_SUFFIX ", which needs glibc, as the GPU driver does";
}
