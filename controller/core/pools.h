/* Which pool a node is in, and who may use a pool. */
#pragma once

#include "controller/core/cluster.h"

/* The oldest pool that selects a node with GPUs, or NULL. */
const struct pool *pools_first_match(const struct cluster *cluster, const struct host *host);

/* What else hands out this node's GPUs, as the name of its resource or driver; or NULL. */
const char *host_rival(const struct host *host);

/* Sets host->pool. */
void pools_assign(struct cluster *cluster, struct host *host);

const struct pool *pools_find(const struct cluster *cluster, const char *name); /* or NULL */

bool pool_admits(const struct cluster *cluster, const struct pool *pool, const char *namespace);

/* Whether a claim could use the pool, by its name and its namespaces. */
bool pool_serves(const struct cluster *cluster, const struct pool *pool, const struct claim *claim);

#define RIVAL_DRA_DRIVER "gpu.nvidia.com"
