#include "lib/api/policy.h"

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    meta_done(&pool->meta);
    selector_done(&pool->nodes);
    selector_done(&pool->namespaces);
    multimap_done(&pool->overrides_by_node);
    vec_foreach(override, &pool->overrides) {
        free(override->node);
        free(override->gpu);
    }
    vec_done(&pool->overrides);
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

void priority_class_free(struct priority_class *class)
{
    if (!class)
        return;
    meta_done(&class->meta);
    free(class);
}

void budget_free(struct budget *budget)
{
    if (!budget)
        return;
    meta_done(&budget->meta);
    selector_done(&budget->pods);
    free(budget);
}
