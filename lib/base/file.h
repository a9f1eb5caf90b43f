/* Whole files and directory trees. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

/* Fills an empty buffer. Fails with EFBIG beyond `max_bytes`. */
int file_read(const char *path, size_t max_bytes, struct buffer *ret, struct error *err);

/* The same from a descriptor, which errors call `name`. */
int file_read_open(int fd, const char *name, size_t max_bytes, struct buffer *ret,
                   struct error *err);

/* Hands the content to `use` piece by piece, so that its size does not matter. */
typedef void file_piece_fn(const char *bytes, size_t length, void *data);
int file_scan(const char *path, file_piece_fn *use, void *data, struct error *err);

/* Whether both can be read, and have the same content. */
bool file_equal(const char *a, const char *b);

/* Writes PATH.tmp, syncs it and renames it, so that readers see the old file or the new one, and a
 * file that is mapped is never written over. The umask does not apply. */
int file_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                 struct error *err);

/* The same with the content of the file `source`. */
int file_copy(const char *source, const char *path, mode_t mode, struct error *err);

/* As file_replace, for a file of the user's: it follows links, keeps the mode and, if it may, the
 * owner, and takes a temporary name that is free. */
int file_rewrite(const char *path, const void *bytes, size_t length, struct error *err);

/* As `mkdir -p`. The umask does not apply. */
int file_make_directories(const char *path, mode_t mode, struct error *err);

/* As `rm -rf --one-file-system`: it follows no link, and a missing path is no error. */
int file_remove_tree(const char *path, struct error *err);

/* Fills an empty list with the names in a directory, sorted, without "." and "..". */
int file_list(const char *directory, struct strings *ret, struct error *err);
