/*
 * Taking all memory that can move away from the driver, for the time of a checkpoint. The driver
 * saves a process that has host memory from cuMemCreate, and then cannot restore it.
 *
 * Both calls need a pause, and in between every other use of a block waits.
 */
#pragma once

#include <stdbool.h>

/* Into the process's ordinary memory, where it counts as spilled. False if some stayed. */
bool parking_begin(void);

/* Also after a failure. It all comes back as host chunks. False if some is left unmapped. */
bool parking_end(void);
