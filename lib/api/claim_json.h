/* GPUClaim to and from JSON. */
#pragma once

#include "lib/api/claim.h"
#include "lib/codec/json.h"

/* Strict: refuses unknown fields and whatever the CRD would refuse, naming the field and the rule,
 * as in "limits.memory: 4096 means bytes; write 4096Mi". NULL is the empty spec. */
int claim_spec_from_json(const json_t *json, struct claim_spec *ret, struct error *err);

/* Only what was given, with memory in whole MiB or as a percentage. */
json_t *claim_spec_to_json(const struct claim_spec *spec);

struct claim *claim_from_json(const json_t *object);
