/* The node's files, which the agent sees below a mount point. */
#pragma once

#include <stdbool.h>

/* Follows every link in `path` as a process whose root is `root` would. Returns the result, which
 * is relative to that root and starts with a slash, or NULL if there is no such file. Free it. */
char *host_resolve(const char *root, const char *path);

bool host_exists(const char *root, const char *path);
