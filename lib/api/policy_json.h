/* GPUPool and GPUQuota from JSON. */
#pragma once

#include "lib/api/policy.h"
#include "lib/codec/json.h"

struct pool *pool_from_json(const json_t *object);
struct quota *quota_from_json(const json_t *object);
