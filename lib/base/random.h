/* Randomness from the kernel. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t random_below(uint64_t bound); /* bound > 0 */

/* Fills `name` with size - 1 characters that are valid anywhere in a DNS label, and a NUL. */
void random_name(char *name, size_t size);
