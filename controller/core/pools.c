#include "controller/core/pools.h"

#include "controller/core/books.h"

const struct pool *pools_first_match(const struct cluster *cluster, const struct host *host)
{
    if (!host->node || !host->cards.count)
        return NULL;
    vec_foreach(item, &cluster->pools) {
        const struct pool *pool = *item;
        if (selector_matches(&pool->nodes, &host->node->labels))
            return pool;
    }
    return NULL;
}

const char *host_rival(const struct host *host)
{
    static const char *const prefixes[] = {
        "nvidia.com/gpu",  "nvidia.com/mig-",  "aliyun.com/gpu-",
        "volcano.sh/gpu-", "volcano.sh/vgpu-", "tencent.com/vcuda-",
    };

    if (host->rival_slices)
        return RIVAL_DRA_DRIVER;
    if (!host->node)
        return NULL;
    vec_foreach(resource, &host->node->allocatable)
        for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
            if (resource->amount > 0 && text_starts_with(resource->name, prefixes[i]))
                return resource->name;
    return NULL;
}

void pools_assign(struct cluster *cluster, struct host *host)
{
    const struct pool *pool = host_rival(host) ? NULL : pools_first_match(cluster, host);

    if (pool != host->pool && host->settings.count)
        books_touch_grants(cluster, host); /* whether and when they must leave depends on it */
    host->pool = pool;
}

const struct pool *pools_find(const struct cluster *cluster, const char *name)
{
    vec_foreach(pool, &cluster->pools)
        if (text_equal(name, ((const struct pool *)*pool)->meta.name))
            return *pool;
    return NULL;
}

bool pool_admits(const struct cluster *cluster, const struct pool *pool, const char *namespace)
{
    return !pool->namespaces.count ||
           selector_matches(&pool->namespaces, cluster_namespace_labels(cluster, namespace));
}

bool pool_serves(const struct cluster *cluster, const struct pool *pool, const struct claim *claim)
{
    return (!claim->spec.pool || text_equal(claim->spec.pool, pool->meta.name)) &&
           pool_admits(cluster, pool, claim->meta.namespace);
}
