/*
 * The bytes behind device addresses: a sparse memfd, in which an address is its own offset. Only
 * pages that were written take host memory. Functions return false when the host refuses.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BACKING_ALIGNMENT ((size_t)2 << 20)

/* Returns a fresh, aligned range that reads as zero, or 0. Only if `managed` can the CPU use it. */
uint64_t backing_reserve(size_t bytes, bool managed);
void backing_release(uint64_t address, size_t bytes);

bool backing_read(uint64_t address, void *to, size_t bytes);
bool backing_write(uint64_t address, const void *from, size_t bytes);

/* These keep holes as holes. The pattern's four bytes repeat. */
bool backing_fill(uint64_t address, uint32_t pattern, size_t bytes);
bool backing_copy(uint64_t to, uint64_t from, size_t bytes);
