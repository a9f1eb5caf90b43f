/* GPUNode to and from JSON. */
#pragma once

#include "lib/api/gpunode.h"
#include "lib/codec/json.h"

struct gpunode *gpunode_from_json(const json_t *object);

json_t *assignment_to_json(const struct assignment *assignment);

/* The whole status. Conditions keep their times from `previous`, which may be NULL. */
json_t *inventory_to_json(const struct inventory *inventory, const struct inventory *previous,
                          int64_t now_ms);
