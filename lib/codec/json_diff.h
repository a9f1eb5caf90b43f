/* JSON Patch (RFC 6902) from two documents. */
#pragma once

#include "lib/codec/json.h"

/* The operations that turn `from` into `to`: an empty array if they are equal. An array that
 * changes its length is replaced whole. The result shares values with `to`. */
json_t *json_diff(json_t *from, json_t *to) __attribute__((returns_nonnull));
