/* Exponential back-off. */
#pragma once

#include <stdint.h>

/* The wait after `failures` earlier failures in a row: `first_ms`, doubling up to `max_ms`. */
int64_t backoff_ms(int64_t first_ms, int64_t max_ms, int failures);
