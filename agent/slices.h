/* The slices of the node's Virtual claims, in one directory. Each is a small tmpfs of its own, so
 * that what a tenant writes there can fill nothing else. */
#pragma once

#include "lib/api/gpunode.h"

char *slices_path(const char *directory, const char *claim_uid); /* free it */

/* Creates the slice if need be, and puts the assignment's amounts in force. */
int slices_write(const char *directory, const struct assignment *assignment, struct error *err);

/* What its live processes hold of a card, rounded up: 0 if there is no such slice, and a negative
 * errno if they have spoiled their accounts. */
int64_t slices_use_mib(const char *directory, const char *claim_uid, const char *gpu);

int slices_remove(const char *path, struct error *err);
