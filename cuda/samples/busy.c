/* gpu-busy: keeps the first GPU busy until it is stopped. */

#include <stdio.h>

#include "cuda/samples/kernels.h"

/* Small, so that a claim of 640 MiB still has room for a second process. */
#define HELD_BYTES (16 * MIB)

/* Kernels of 5 ms, in few naps. The CPU sleeps while the card works through a batch. */
#define NAPS 5
#define LONG_NAP_US 1000
#define KERNELS_PER_BATCH 20

int main(int argc, char **argv)
{
    if (argc > 1) {
        fprintf(stderr, "usage: %s\nKeeps the first GPU busy until it is stopped.\n", argv[0]);
        return 2;
    }
    sample_run_until_stopped();

    int count = sample_start();
    CUdeviceptr memory;
    sample_open(0);
    MUST(cuMemAlloc(&memory, HELD_BYTES));

    for (int i = 0; i < count; i++) {
        struct gpu gpu = sample_open(i);
        sample_print(&gpu);
        MUST(cuDevicePrimaryCtxRelease(gpu.device));
    }

    sample_open(0);
    struct kernels kernels = kernels_load();
    for (;;) {
        for (int i = 0; i < KERNELS_PER_BATCH; i++)
            kernels_work(&kernels, NAPS, LONG_NAP_US);
        MUST(cuCtxSynchronize());
    }
}
