/* Parsing whatever the API server hands on. Go accepts JSON that jansson refuses, and any user can
 * store some: in the keys of a pod's volume attributes, or a ResourceClaim's opaque parameters. One
 * such object must not hide all the others. */
#pragma once

#include "lib/codec/json.h"

#define JSON_LOSSY_MAX_DEPTH 512

/* As json_parse. Where that fails, it tries again with these replaced:
 *
 *   a NUL in a key, half a surrogate pair, a byte that is not UTF-8    by U+FFFD
 *   an integer beyond 64 bits                                         by a real
 *   a number beyond a double, a value below JSON_LOSSY_MAX_DEPTH       by null
 *
 * So change others' objects with a patch: an update would write the replacements back. */
int json_parse_lossy(const char *bytes, size_t length, json_t **ret, struct error *err);
