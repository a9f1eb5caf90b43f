#include "lib/api/resources.h"

int64_t resources_get(const struct resources *resources, const char *name)
{
    vec_foreach(resource, resources)
        if (text_equal(resource->name, name))
            return resource->amount;
    return 0;
}

int64_t *resources_slot(struct resources *resources, const char *name)
{
    vec_foreach(resource, resources)
        if (text_equal(resource->name, name))
            return &resource->amount;

    struct resource *added = vec_add(resources);
    added->name = xstrdup(name);
    return &added->amount;
}

/* Nothing limits the pods that are bound by spec.nodeName, so even bounded amounts can overflow.
 * Wrapping is harmless: taking the same amounts away again restores the sum. */
void resources_add(struct resources *resources, const struct resources *other, int sign)
{
    vec_foreach(resource, other) {
        int64_t *slot = resources_slot(resources, resource->name);
        *slot = (int64_t)((uint64_t)*slot + (uint64_t)sign * (uint64_t)resource->amount);
    }
    for (size_t i = resources->count; sign < 0 && i-- > 0;) {
        if (resources->items[i].amount == 0) {
            free(resources->items[i].name);
            vec_remove(resources, i);
        }
    }
}

void resources_raise(struct resources *resources, const struct resources *other)
{
    vec_foreach(resource, other)
        if (resource->amount > resources_get(resources, resource->name))
            *resources_slot(resources, resource->name) = resource->amount;
}

bool resources_equal(const struct resources *a, const struct resources *b)
{
    vec_foreach(resource, a)
        if (resources_get(b, resource->name) != resource->amount)
            return false;
    return a->count == b->count;
}

void resources_done(struct resources *resources)
{
    vec_foreach(resource, resources)
        free(resource->name);
    vec_done(resources);
}
