/* Pods from JSON. */
#pragma once

#include "lib/api/pod.h"
#include "lib/codec/json.h"

struct pod *pod_from_json(const json_t *object);

/* The GPUClaim for a container's inline request. Fails if the request, which the webhook wrote, is
 * not a valid spec. */
int pod_claim_to_json(const struct pod *pod, const struct gpu_container *container, json_t **ret,
                      struct error *err);
