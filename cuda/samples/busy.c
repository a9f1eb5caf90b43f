/* gpu-busy: keeps the first GPU busy until it is stopped. */

#include <stdio.h>

#include "cuda/samples/sample.h"

/* Small, so that a claim of 640 MiB still has room for a second process. */
#define HELD_BYTES (16 * MIB)

/* The CPU sleeps while the card works through a batch. */
#define FILLS_PER_BATCH 512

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
    for (;;) {
        for (int i = 0; i < FILLS_PER_BATCH; i++)
            MUST(cuMemsetD8Async(memory, 0, HELD_BYTES, NULL));
        MUST(cuCtxSynchronize());
    }
}
