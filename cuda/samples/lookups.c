/* gpu-lookups: compares what cuGetProcAddress and dlsym give for every call, once CUDA has started.
 */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/samples/sample.h"

static const struct version {
    const char *call, *exported;
    int since, per_thread;
} versions[] = {
#define VERSION(call, since, per_thread, exported) {#call, #exported, since, per_thread},
#include <cuda/cuda_versions.h>
};

int main(void)
{
    sample_start();
    sample_open(0);

    int found = 0;
    int different = 0;
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
        const struct version *version = &versions[i];
        void *address = NULL;
        cuGetProcAddress(version->call, &address, version->since,
                         version->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                             : CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                         NULL);
        found += address != NULL;
        if (address && address != dlsym(RTLD_DEFAULT, version->exported)) {
            printf("differs %s\n", version->exported);
            different++;
        }
    }
    printf("found %d\ndifferent %d\n", found, different);
    return EXIT_SUCCESS;
}
