/* What administrators write, from JSON. */
#pragma once

#include "lib/api/policy.h"
#include "lib/codec/json.h"

struct pool *pool_from_json(const json_t *object);
struct quota *quota_from_json(const json_t *object);
struct priority_class *priority_class_from_json(const json_t *object);
struct budget *budget_from_json(const json_t *object);
