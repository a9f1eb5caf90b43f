/* GPUNode to and from JSON. */
#pragma once

#include "lib/api/gpunode.h"
#include "lib/codec/json.h"

struct gpunode *gpunode_from_json(const json_t *object);

json_t *assignment_to_json(const struct assignment *assignment);

/* One item of spec.gpus. `carried` is the mode of the card's claims, or MODE_UNSET. */
json_t *setting_to_json(const char *uuid, enum gpu_mode carried, const struct setting *setting);

/* The whole status. Conditions keep their times from `previous`, which may be NULL. */
json_t *inventory_to_json(const struct inventory *inventory, const struct inventory *previous,
                          int64_t now_ms);
