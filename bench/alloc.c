/* Times an allocation and its free, among few and among many, on whichever driver it finds. */

#include <stdio.h>
#include <stdlib.h>

#include "cuda/samples/sample.h"

#define BYTES 4096
#define PAIRS 20000
#define ROUNDS 25

static double time_round(void)
{
    double start_ns = sample_now_ns();
    for (int i = 0; i < PAIRS; i++) {
        CUdeviceptr address;
        MUST(cuMemAlloc(&address, BYTES));
        MUST(cuMemFree(address));
    }
    return (sample_now_ns() - start_ns) / PAIRS;
}

/* Other programs only ever add time, so the best round is the truest. */
static double time_pair(void)
{
    double best_ns = time_round();
    for (int i = 1; i < ROUNDS; i++) {
        double round_ns = time_round();
        best_ns = round_ns < best_ns ? round_ns : best_ns;
    }
    return best_ns;
}

int main(void)
{
    static const int counts[] = {1, 10000};
    CUcontext context;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));

    int live = 0;
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        for (CUdeviceptr address; live < counts[i]; live++)
            MUST(cuMemAlloc(&address, BYTES));
        printf("allocWith%dLiveNs %.1f\n", live, time_pair());
    }
    return EXIT_SUCCESS;
}
