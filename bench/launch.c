/* Times a launch on a driver that does nothing, with whatever stands in front of it. */

#include <stdio.h>
#include <stdlib.h>

#include "cuda/samples/sample.h"

/* A round spans several leases, so that it includes all that the gate does now and then. */
#define LAUNCHES 4000000
#define ROUNDS 21

static double time_round(void)
{
    double start_ns = sample_now_ns();
    for (int i = 0; i < LAUNCHES; i++) {
        CUresult result = cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
        if (result != CUDA_SUCCESS)
            sample_must(result, "cuLaunchKernel");
    }
    return (sample_now_ns() - start_ns) / LAUNCHES;
}

int main(void)
{
    CUcontext context;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));

    /* Other programs only ever add time, so the best round is the truest. */
    double rounds_ns[ROUNDS];
    for (int i = 0; i < ROUNDS; i++)
        rounds_ns[i] = time_round();
    sample_sort(rounds_ns, ROUNDS);
    printf("launchNs %.1f\n", rounds_ns[0]);
    return EXIT_SUCCESS;
}
