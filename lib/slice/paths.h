/* Where a container with a Virtual claim finds the parts of its slice. */
#pragma once

/* Fixed when the limiter is built: nothing that a tenant controls can move it. */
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
