#include "lib/api/gpunode.h"

#include <fnmatch.h>

int64_t gpu_usable_mib(const struct gpu *gpu)
{
    return gpu->memory_mib > gpu->reserved_mib ? gpu->memory_mib - gpu->reserved_mib : 0;
}

bool gpu_model_matches(const struct strings *patterns, const char *model)
{
    vec_foreach(pattern, patterns)
        if (fnmatch(*pattern, model ? model : "", FNM_CASEFOLD) == 0)
            return true;
    return false;
}

const struct gpu *inventory_find(const struct inventory *inventory, const char *uuid)
{
    vec_foreach(gpu, &inventory->gpus)
        if (text_equal(gpu->uuid, uuid))
            return gpu;
    return NULL;
}

void inventory_done(struct inventory *inventory)
{
    vec_foreach(gpu, &inventory->gpus) {
        free(gpu->uuid);
        free(gpu->model);
        free(gpu->bus_id);
        free(gpu->compute_capability);
        free(gpu->problem);
    }
    vec_done(&inventory->gpus);
    free(inventory->driver_version);
    free(inventory->agent_version);
    strings_done(&inventory->over_limit);
    conditions_done(&inventory->conditions);
    *inventory = (struct inventory){0};
}

const struct allocation *assignment_find(const struct assignment *assignment, const char *uuid)
{
    vec_foreach(allocation, &assignment->allocations)
        if (text_equal(allocation->gpu, uuid))
            return allocation;
    return NULL;
}

static struct holder holder_copy(const struct holder *holder)
{
    struct holder copy = *holder;

    copy.handle = xstrdup(holder->handle);
    copy.pod = xstrdup(holder->pod);
    copy.containers = (struct strings){0};
    vec_foreach(container, &holder->containers)
        strings_add(&copy.containers, *container);
    return copy;
}

struct assignment assignment_copy(const struct assignment *assignment)
{
    struct assignment copy = *assignment;

    copy.namespace = xstrdup(assignment->namespace);
    copy.claim = xstrdup(assignment->claim);
    copy.container = xstrdup(assignment->container);
    copy.pool = xstrdup(assignment->pool);
    copy.allocations = (struct allocations){0};
    vec_foreach(allocation, &assignment->allocations)
        *vec_add(&copy.allocations) =
            (struct allocation){xstrdup(allocation->gpu), xstrdup(allocation->model),
                                allocation->portion, allocation->held_mib};
    copy.holders = (struct holders){0};
    vec_foreach(holder, &assignment->holders)
        *vec_add(&copy.holders) = holder_copy(holder);
    return copy;
}

void holder_done(struct holder *holder)
{
    free(holder->handle);
    free(holder->pod);
    strings_done(&holder->containers);
}

void assignment_done(struct assignment *assignment)
{
    free(assignment->namespace);
    free(assignment->claim);
    free(assignment->container);
    free(assignment->pool);
    vec_foreach(allocation, &assignment->allocations) {
        free(allocation->gpu);
        free(allocation->model);
    }
    vec_done(&assignment->allocations);
    vec_foreach(holder, &assignment->holders)
        holder_done(holder);
    vec_done(&assignment->holders);
}

void assignments_done(struct assignments *assignments)
{
    vec_foreach(assignment, assignments)
        assignment_done(assignment);
    vec_done(assignments);
}

void gpunode_free(struct gpunode *gpunode)
{
    if (!gpunode)
        return;
    meta_done(&gpunode->meta);
    assignments_done(&gpunode->assignments);
    inventory_done(&gpunode->inventory);
    free(gpunode);
}
