#include "cuda/sim/object.h"

#include <search.h>

#include "cuda/sim/driver.h"

static void *tree;

static int compare(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

void *object_new(const struct object_type *type, size_t size, struct context *context)
{
    struct object *object = calloc(1, size);
    if (!object || !tsearch(object, &tree, compare)) {
        free(object);
        return NULL;
    }
    object->type = type;
    object->context = context;
    if (context) {
        object->next = context->objects;
        object->link = &context->objects;
        if (object->next)
            object->next->link = &object->next;
        context->objects = object;
    }
    return object;
}

void *object_find(const struct object_type *type, const void *handle)
{
    struct object **found = (struct object **)tfind(handle, &tree, compare);
    return found && (*found)->type == type ? *found : NULL;
}

static void finish(struct object *object)
{
    tdelete(object, &tree, compare);
    if (object->next)
        object->next->link = object->link;
    if (object->type->release)
        object->type->release(object);
    free(object);
}

void object_destroy(void *handle)
{
    struct object *object = handle;
    if (object->link)
        *object->link = object->next;
    finish(object);
}

void object_destroy_all(struct context *context)
{
    while (context->objects) {
        struct object *object = context->objects;
        context->objects = object->next;
        finish(object);
    }
}
