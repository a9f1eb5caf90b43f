/*
 * Physical memory: a stretch of a sparse memfd. Only pages that were written take host memory, and
 * copies and fills keep holes as holes. Functions return false or NULL when the host refuses.
 */
#pragma once

#include <sys/types.h>

#include "cuda/sim/driver.h"

#define PAGE_BYTES ((size_t)2 << 20)
#define MAX_BYTES ((size_t)1 << 44) /* more than any card has, and far from overflow */

struct store {
    int fd;
    bool owns_fd;
    off_t offset;
    size_t bytes;
    struct device *payer; /* the card that it is taken from, or NULL */
    char *view;
};

/* It reads as zero. One that is `alone` has a file to itself, which can be given away. */
struct store *store_new(size_t bytes, struct device *payer, bool alone);

/* Another process's memory. Takes the descriptor, even on failure. */
struct store *store_import(int fd, off_t offset, size_t bytes);

void store_free(struct store *store);

/* Where the simulated GPU sees it. This is not its device address, which the CPU cannot use. */
char *store_view(struct store *store);

/* Lets the CPU use its first bytes at `address`. */
bool store_expose(const struct store *store, size_t bytes, CUdeviceptr address);

bool store_read(const struct store *store, size_t offset, void *to, size_t bytes);
bool store_write(const struct store *store, size_t offset, const void *from, size_t bytes);

/* The same, but long runs of zeros are not written, and so take no RAM. */
bool store_read_sparsely(const struct store *store, size_t offset, void *to, size_t bytes);
bool store_write_sparsely(const struct store *store, size_t offset, const void *from, size_t bytes);

bool store_fill(const struct store *store, size_t offset, uint32_t pattern, size_t bytes);
bool store_copy(const struct store *to, size_t to_offset, const struct store *from,
                size_t from_offset, size_t bytes);
