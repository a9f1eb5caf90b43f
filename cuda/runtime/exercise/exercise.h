/*
 * A program that uses the runtime as a user's would, and checks each answer. It is built for each
 * version and each kind of default stream, and needs two cards.
 */
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define PER_THREAD true
#else
#define PER_THREAD false
#endif

/* Version 13 gave some calls a parameter for edge data. */
#if CUDART_VERSION >= 13000
#define NO_EDGES NULL,
#else
#define NO_EDGES
#endif

struct part {
    const char *name;
    void (*run)(void);
};
#define PART(name)  \
    {               \
#name, name \
    }

/* Each list ends with an empty part. */
extern const struct part device_parts[], kernel_parts[], memory_parts[], stream_parts[],
    graph_parts[];
extern const struct part final_parts[];                             /* which spoil the process */
extern const struct part local_memory_parts[], local_graph_parts[]; /* what a remote GPU lacks */

/* A failure ends the program. */
void expect(int64_t actual, int64_t expected, const char *text, const char *file, int line);
#define EXPECT(actual, expected) \
    expect((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, __LINE__)
#define OK(call) EXPECT(call, 0)
#define TRUE(condition) EXPECT(!!(condition), true)

/* The call returns the error, and leaves it as the last one until that is read. */
#define FAILS(call, error) (EXPECT(call, error), EXPECT(cudaGetLastError(), error))

#define ONE ((dim3){1, 1, 1})

int *new_words(size_t count);    /* on the current device, and zero */
int word_at(const int *address); /* waits for the device first */
cudaStream_t new_stream(void);

/* How often the runtime has made these driver calls. */
extern struct driver_calls {
    _Atomic int loads, unloads, lookups, questions, launches;
} driver_calls;

/* From kernels.cu. The first five are the addresses of kernels and variables. */
void add(int *word, int amount);
void reverse(int *words);
void nap(unsigned ms);
extern const void *const table_symbol; /* int[4], at first 1, 2, 3 and 4 */
extern const void *const scale_symbol; /* a constant int */
void launch_add(int *word, int amount, dim3 grid, dim3 block, cudaStream_t stream);
void launch_nested(int *outer, int *inner);
void launch_scale_table(void);
void launch_nap(unsigned ms, cudaStream_t stream);
