/* Resources from JSON. */
#pragma once

#include "lib/api/resources.h"
#include "lib/codec/json.h"

/* Sets each resource of a map from name to quantity. */
void resources_from_json(const json_t *map, struct resources *resources);

/* Fills empty resources with what the scheduler counts for a pod of this spec, "pods" included. */
void resources_from_pod_spec(const json_t *spec, struct resources *resources);

bool container_is_sidecar(const json_t *init_container);
