/* kubectl gpupool simulate: how tightly a pool would pack a trace. */
#pragma once

#include "lib/base/error.h"

/* Returns 0, -EINVAL for a wrong command line, or another negative errno. */
int simulate_main(int argc, char **argv, struct error *err);
