#include "lib/api/node_json.h"

#include "lib/api/labels_json.h"
#include "lib/api/meta_json.h"
#include "lib/api/resources_json.h"

struct node *node_from_json(const json_t *object)
{
    const json_t *taints = json_at(object, "spec.taints"), *taint;
    struct node *node = xnew(struct node);

    meta_from_json(object, &node->meta);
    labels_from_json(json_at(object, "metadata.labels"), &node->labels);
    resources_from_json(json_at(object, "status.allocatable"), &node->allocatable);

    /* The taint of a cordon comes a moment after the field. */
    if (json_true_at(object, "spec.unschedulable"))
        *vec_add(&node->taints) =
            (struct taint){xstrdup(TAINT_CORDONED), NULL, xstrdup("NoSchedule")};
    json_each(taint, taints)
        if (!text_equal(json_text_at(taint, "effect"), "PreferNoSchedule"))
            *vec_add(&node->taints) =
                (struct taint){json_dup_at(taint, "key"), json_dup_at(taint, "value"),
                               json_dup_at(taint, "effect")};
    return node;
}

struct namespace_info *namespace_from_json(const json_t *object)
{
    struct namespace_info *namespace = xnew(struct namespace_info);

    meta_from_json(object, &namespace->meta);
    labels_from_json(json_at(object, "metadata.labels"), &namespace->labels);
    return namespace;
}

struct volume *volume_from_json(const json_t *object)
{
    struct volume *volume = xnew(struct volume);

    meta_from_json(object, &volume->meta);
    node_selector_from_json(json_at(object, "spec.nodeAffinity.required"), &volume->nodes);
    return volume;
}

static struct reference *reference_from_json(const json_t *object, const char *path)
{
    struct reference *reference = xnew(struct reference);

    meta_from_json(object, &reference->meta);
    reference->target = json_dup_at(object, path);
    return reference;
}

struct reference *volume_claim_from_json(const json_t *object)
{
    return reference_from_json(object, "spec.volumeName");
}

struct reference *resource_slice_from_json(const json_t *object)
{
    return reference_from_json(object, "spec.nodeName");
}
