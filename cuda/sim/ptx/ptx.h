/* An interpreter for the PTX of simple kernels. It knows nothing of the driver, or of clocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cuda/sim/vector.h"

#define PTX_COMPLAINT_SIZE 256

/* About what the interpreter takes, so that the simulated GPU does not run ahead of it. */
#define PTX_INSTRUCTION_NS 10

struct ptx_variable {
    char *name;
    size_t offset;
    size_t bytes;
    struct VECTOR(uint8_t) initial; /* the rest is zero */
};

struct ptx_kernel {
    char *name;
    struct ptx_variables VECTOR(struct ptx_variable) parameters;
    size_t parameter_bytes;
    size_t shared_bytes;
    size_t local_bytes;
    size_t registers;
    bool threads_matter; /* if not, all do the same and leave no trace, so one stands for all */
    struct VECTOR(struct instruction) code;
};

struct ptx_program {
    int references;
    struct VECTOR(struct ptx_kernel) kernels;
    struct ptx_variables variables; /* global and constant */
    size_t global_bytes;
};

/* On failure returns NULL, and the complaint gives the line and names what was refused. */
struct ptx_program *ptx_parse(const char *text, char *complaint);
struct ptx_program *ptx_ref(struct ptx_program *program);
void ptx_unref(struct ptx_program *program);

struct ptx_launch {
    const struct ptx_kernel *kernel;
    uint32_t grid[3];
    uint32_t block[3];
    size_t dynamic_shared_bytes;
    char *parameters;
    uint64_t globals; /* the address of the program's variables */
    bool cooperative; /* all blocks run at once, and not one after another */
};

static inline uint64_t ptx_volume(const uint32_t *extent)
{
    return (uint64_t)extent[0] * extent[1] * extent[2];
}

/* Where global memory is, or NULL if the kernel may not use it. */
typedef void *ptx_locate(void *owner, uint64_t address, size_t bytes, bool write);

enum ptx_status {
    PTX_GOES_ON,
    PTX_ENDED,
    PTX_BAD_ADDRESS,
    PTX_MISALIGNED,
    PTX_TRAPPED,
};

/* Borrows the launch. Release it with free. */
struct ptx_run *ptx_run_new(const struct ptx_launch *launch, ptx_locate *locate, void *owner);

/*
 * Runs until every thread sleeps, or for a bounded number of instructions. Stores the GPU time that
 * passes before the next step. Threads sleep side by side, so the longest sleeper counts.
 */
enum ptx_status ptx_run_step(struct ptx_run *run, int64_t now_ns, int64_t *ret_ns);
