/* Short fingerprints that are the same in every process and release. They are not cryptographic. */
#pragma once

#include "lib/codec/json.h"

uint64_t digest_text(const char *text);

/* Equal values have equal digests, whatever the order of their keys. NULL gives 0. */
uint64_t digest_json(const json_t *value);
