/* Runs the parts in order, and prints a line for each. With --local, runs the local ones instead.
 */

#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/runtime/exercise/exercise.h"

struct driver_calls driver_calls;

/* The loader prefers the program's definition to the driver's. */
#define COUNTED(counter, name, parameters, ...)                            \
    __attribute__((visibility("default"))) CUresult name parameters        \
    {                                                                      \
        driver_calls.counter++;                                            \
        return ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__); \
    }

#undef cuLaunchKernel
__attribute__((visibility("default"))) __typeof__(*(PFN_cuLaunchKernel_v4000)0) cuLaunchKernel;

COUNTED(loads, cuModuleLoadData, (CUmodule * module, const void *image), module, image)
COUNTED(unloads, cuModuleUnload, (CUmodule module), module)
COUNTED(lookups, cuModuleGetFunction, (CUfunction * ret, CUmodule module, const char *name), ret,
        module, name)
COUNTED(questions, cuDeviceGetName, (char *ret, int size, CUdevice device), ret, size, device)
COUNTED(questions, cuFuncGetAttribute, (int *ret, CUfunction_attribute which, CUfunction f), ret,
        which, f)
COUNTED(questions, cuFuncSetAttribute, (CUfunction f, CUfunction_attribute which, int value), f,
        which, value)
COUNTED(questions, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
        (int *ret, CUfunction f, int threads, size_t bytes, unsigned flags), ret, f, threads, bytes,
        flags)
COUNTED(launches, cuLaunchKernel,
        (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
         unsigned bytes, CUstream stream, void **values, void **extra),
        f, gx, gy, gz, bx, by, bz, bytes, stream, values, extra)

void expect(int64_t actual, int64_t expected, const char *text, const char *file, int line)
{
    if (actual == expected)
        return;
    printf("%s:%d: %s is %ld, not %ld\n", file, line, text, actual, expected);
    exit(1);
}

int *new_words(size_t count)
{
    void *words;
    OK(cudaMalloc(&words, count * sizeof(int)));
    OK(cudaMemset(words, 0, count * sizeof(int)));
    OK(cudaDeviceSynchronize());
    return words;
}

int word_at(const int *address)
{
    int word;
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(&word, address, sizeof word, cudaMemcpyDeviceToHost));
    return word;
}

cudaStream_t new_stream(void)
{
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void run(const struct part *parts)
{
    for (; parts->name; parts++) {
        parts->run();
        OK(cudaGetLastError());
        printf("ok: %s\n", parts->name);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    const struct part *const everywhere[] = {device_parts, kernel_parts, memory_parts,
                                             stream_parts, graph_parts,  final_parts};
    if (argc > 1 && strcmp(argv[1], "--local") == 0) {
        run(local_memory_parts);
        run(local_graph_parts);
    } else {
        for (size_t i = 0; i < sizeof everywhere / sizeof *everywhere; i++)
            run(everywhere[i]);
    }
    printf("runtime %d, %s default stream: all correct\n", CUDART_VERSION / 1000,
           PER_THREAD ? "per-thread" : "legacy");
    return 0;
}
