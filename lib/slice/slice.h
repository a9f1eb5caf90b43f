/*
 * The node's side of a slice: one directory for each claim, which holds the two that its containers
 * mount. `dir` is the caller's own and is never mounted itself. All that is in the shared directory
 * is untrusted. These functions never wait for a tenant.
 */
#pragma once

#include <stddef.h>

#include "lib/base/error.h"
#include "lib/slice/ledger_page.h"
#include "lib/slice/limits_page.h"
#include "lib/slice/paths.h"

#define SLICE_LIMITS_SUBDIR "limits" /* mount read-only at SLICE_LIMITS_DIR */
#define SLICE_SHARED_SUBDIR "shared" /* mount writable at SLICE_SHARED_DIR */

/*
 * Puts these limits in force, whether the slice is new or has running processes, whose charges are
 * kept. Makes whatever is missing or damaged, `dir` included, but not its parent. Idempotent, and
 * safe to kill at any point. A slice has one writer at a time. -EINVAL if a card makes no sense.
 */
int slice_write(const char *dir, const struct slice_card *cards, size_t count, struct error *err);

/* Reads back the limits in force. -ENOENT if there are none, -EBADMSG if they are damaged. */
int slice_read_limits(const char *dir, struct slice_limits *ret, struct error *err);

/*
 * What the claim's live processes say they hold of a card. -ENOENT or -EBADMSG if they removed or
 * spoiled its ledger, which the next slice_write replaces.
 */
int slice_read_usage(const char *dir, const char *uuid, struct slice_usage *ret, struct error *err);

/* The same, process by process. */
int slice_read_processes(const char *dir, const char *uuid, struct slice_processes *ret,
                         struct error *err);

/*
 * Removes `dir` and whatever tenants left in it, following no link. Succeeds if it is gone. After
 * 100,000 entries it returns -EAGAIN, and the next call goes on.
 */
int slice_remove(const char *dir, struct error *err);
