/* Reading the time. */
#pragma once

#include <stdint.h>

int64_t clock_monotonic_ms(void);
int64_t clock_monotonic_ns(void); /* for short spans: it stands still in a suspend */
int64_t clock_wall_ms(void);      /* since the epoch */
