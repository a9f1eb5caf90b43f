/* The amounts that users type, read strictly. A value is a JSON number or string; an error gives
 * the rule, and the caller adds the field. */
#pragma once

#include "lib/api/claim.h"
#include "lib/codec/json.h"

/* A quantity of at most `max_mib`, rounded up to whole MiB. It may be 0. */
int amount_size_from_json(const json_t *value, int64_t max_mib, int64_t *ret_mib,
                          struct error *err);

/* A size above 0, or a share such as "33.3%". */
int amount_memory_from_json(const json_t *value, struct memory *ret, struct error *err);
json_t *amount_memory_to_json(struct memory memory); /* NULL if it was not given */

/* 60 or "60%". */
int amount_percent_from_json(const json_t *value, int64_t min, int64_t max, int64_t *ret,
                             struct error *err);
