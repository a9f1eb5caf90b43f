/* Base64 with the standard alphabet and padding, as Kubernetes spells bytes in JSON. */
#pragma once

#include "lib/base/text.h"

char *base64_encode(const void *bytes, size_t length); /* free it */

/* Appends to `out`. White space is skipped. Returns 0, or -EINVAL and leaves `out` alone. */
int base64_decode(const char *text, struct buffer *out);
