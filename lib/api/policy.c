#include "lib/api/policy.h"

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    meta_done(&pool->meta);
    selector_done(&pool->nodes);
    selector_done(&pool->namespaces);
    conditions_done(&pool->conditions);
    free(pool);
}

void quota_free(struct quota *quota)
{
    if (!quota)
        return;
    meta_done(&quota->meta);
    free(quota->pool);
    strings_done(&quota->models);
    free(quota->invalid);
    conditions_done(&quota->conditions);
    free(quota);
}
