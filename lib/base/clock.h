/* Reading the time. */
#pragma once

#include <stdint.h>

int64_t clock_monotonic_ms(void);
int64_t clock_wall_ms(void); /* since the epoch */
