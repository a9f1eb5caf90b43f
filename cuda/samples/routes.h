/* Every way for a program to take a GPU's memory, behind one interface. */
#pragma once

#include <stddef.h>

#include "cuda/samples/sample.h"

/* What most routes take at a time. */
#define PIECE_BYTES (64 * MIB)

struct piece {
    CUdeviceptr address;
    void *handle;
};

/* These work on the first device, whose primary context must be current. */
struct route {
    const char *name;
    size_t most_bytes; /* that one piece may cost */
    CUresult (*take)(struct piece *ret);
    void (*give_back)(struct piece piece);
};

extern const struct route routes[];
extern const size_t route_count;

/* A graph that allocates, and leaves the memory to the caller to free. It has not yet run. */
CUgraphExec route_allocating_graph(size_t bytes, CUdeviceptr *ret_address);
