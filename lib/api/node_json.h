/* Nodes, namespaces and volumes from JSON. */
#pragma once

#include "lib/api/node.h"
#include "lib/codec/json.h"

struct node *node_from_json(const json_t *object);
struct namespace_info *namespace_from_json(const json_t *object);
struct volume *volume_from_json(const json_t *object);

struct reference *volume_claim_from_json(const json_t *object);   /* refers to its volume */
struct reference *resource_slice_from_json(const json_t *object); /* refers to its node */
