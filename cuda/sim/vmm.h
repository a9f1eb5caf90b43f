#pragma once

#include <stdbool.h>

/* Whether any memory from cuMemCreate is on the host. Needs the driver's lock. */
bool vmm_has_host_memory(void);
