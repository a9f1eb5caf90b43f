/* The vendor's CDI spec. Pure. */
#pragma once

#include "cuda/sim/node.h"

/* The first line of every spec that we write. */
#define SPEC_SIGNATURE "# A simulated driver, installed by gpupool-sim.\n"

/*
 * YAML in the shape that `nvidia-ctk cdi generate` writes, for a driver at `host_root`, which must
 * need no quoting. It has no hooks, since the node has none of NVIDIA's tools. Free it.
 */
char *spec_format(const struct sim_node *node, const char *host_root);
