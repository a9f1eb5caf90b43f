/* Puts the simulated driver on a node. */
#pragma once

#include <sys/types.h>

#include "cuda/sim/node.h"
#include "lib/base/error.h"

struct installation {
    const char *library_dir; /* holds the simulated libcuda.so.1 and libnvidia-ml.so.1 */
    const char *driver_root; /* the same path for us and for the node's container runtime */
    const char *cdi_dir;
    mode_t device_type; /* S_IFCHR; or S_IFREG, which needs no privilege but serves no container */
};

/*
 * Makes the node's files match `node`. With no cards it withdraws an earlier installation, and
 * makes none. It leaves alone what is already right, and replaces files by renaming, so running
 * processes are not disturbed. -EEXIST, with nothing changed, if it would touch another driver's
 * files.
 */
int install_driver(const struct installation *where, const struct sim_node *node,
                   struct error *err);
