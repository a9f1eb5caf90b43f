/* The status of pools and quotas, and the summary of a GPUNode, derived from the books. */
#pragma once

#include "controller/core/cluster.h"
#include "lib/codec/json.h"

json_t *totals_of_host(const struct cluster *cluster, const struct host *host);
json_t *totals_of_pool(const struct cluster *cluster, const struct pool *pool, int64_t now_ms);
json_t *totals_of_quota(const struct cluster *cluster, const struct quota *quota, int64_t now_ms);
