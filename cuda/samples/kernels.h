/* The samples' kernels, in PTX. Each runs as one thread. These calls exit if the driver fails. */
#pragma once

#include <stdint.h>

#include "cuda/samples/sample.h"

/*
 * A kernel's length is a count of naps. They are short, so that time for which the card runs
 * another process does not count towards it: the work is fixed. A card rounds each up to a power of
 * two nanoseconds, so 10 us would last 16.
 */
#define NAP_US 4

struct kernels {
    CUfunction work, meet;
    CUstream stream;
    volatile uint64_t *finished; /* how many kernels of work have run; NULL on a remote GPU */
    CUdeviceptr finished_on_gpu;
};

/* In the current context. */
struct kernels kernels_load(void);

void kernels_work(const struct kernels *kernels, uint32_t naps, uint32_t nap_us);

/* Writes `round` to `own`, and spins until `other` has reached it, as a collective does. */
void kernels_meet(const struct kernels *kernels, CUdeviceptr own, CUdeviceptr other,
                  uint32_t round);
