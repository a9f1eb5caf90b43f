/* A GPUClaim's status, derived from the books. */
#pragma once

#include "controller/core/cluster.h"
#include "lib/codec/json.h"

/* NULL if there is nothing to say yet, as while a grant is on its way to the ledger. */
json_t *claim_status(const struct cluster *cluster, const struct claim *claim, int64_t now_ms);
