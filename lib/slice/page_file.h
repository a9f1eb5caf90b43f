/* The files in a slice's limits directory through which a tenant is told, and calls back. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

/* O_NONBLOCK, or a tenant could hold us up with a lease on the file. */
#define PAGE_FILE_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

/* A page as it starts. Its first two words are its magic number and its version. */
struct page_blank {
    const void *bytes;
    size_t size;
};

/* Makes a page, and the FIFO `bell` that goes with it. It leaves a sound file as it is. */
int page_file_create(const char *path, const char *bell, struct page_blank blank,
                     struct error *err);

struct page_file {
    void *page;
    int fd, bell_fd;
};

/* -EBADMSG if the file is not a page of that kind. */
int page_file_open(const char *path, const char *bell, struct page_blank blank,
                   struct page_file *ret, struct error *err);

bool page_file_is_at(int fd, const char *path);
void page_file_wake(_Atomic uint32_t *word);

void bell_hush(int fd);
