/* Where a container with a Virtual claim finds the parts of its slice. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Fixed when the limiter is built: where it is mounted, nothing that a tenant does can move it. */
#ifndef SLICE_ROOT
#define SLICE_ROOT "/opt/gpupool"
#endif

#define SLICE_LIB_DIR SLICE_ROOT "/lib"       /* the limiter; read-only */
#define SLICE_DRIVER_DIR SLICE_ROOT "/driver" /* the real driver; read-only */
#define SLICE_LIMITS_DIR SLICE_ROOT "/limits" /* read-only; the agent writes it */
#define SLICE_SHARED_DIR SLICE_ROOT "/shared" /* writable by any user, in all the claim's pods */

/* The names of the libraries, in SLICE_LIB_DIR and SLICE_DRIVER_DIR alike. */
#define SLICE_LIBCUDA "libcuda.so.1"
#define SLICE_LIBNVML "libnvidia-ml.so.1"

/* The content of the container's /etc/ld.so.preload. */
#define SLICE_PRELOAD SLICE_LIB_DIR "/" SLICE_LIBCUDA "\n" SLICE_LIB_DIR "/" SLICE_LIBNVML "\n"

/* On a plain host nothing is mounted, and gpupool-run names the root in this variable. */
#define SLICE_ROOT_VARIABLE "GPUPOOL_SLICE"

/* Where a path that starts with SLICE_ROOT really is. Valid to the end of the enclosing block. */
#define SLICE_PATH(path) slice_locate(path, (char[PATH_MAX]){0})

static inline const char *slice_locate(const char *path, char buffer[static PATH_MAX])
{
    const char *root = secure_getenv(SLICE_ROOT_VARIABLE);
    if (!root || access(SLICE_LIMITS_DIR, F_OK) == 0)
        return path;
    int length = snprintf(buffer, PATH_MAX, "%s%s", root, path + sizeof SLICE_ROOT - 1);
    return length < PATH_MAX ? buffer : path;
}
