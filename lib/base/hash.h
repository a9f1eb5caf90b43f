/* A hash for tables whose keys come from tenants. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Differs from process to process, so that nobody can choose keys that collide. Any of its bits
 * may pick a bucket. */
uint32_t hash_bytes(const void *bytes, size_t length);
