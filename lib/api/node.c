#include "lib/api/node.h"

static bool taint_equal(const struct taint *a, const struct taint *b)
{
    return text_equal(a->key, b->key) && text_equal(a->value, b->value) &&
           text_equal(a->effect, b->effect);
}

bool node_equal(const struct node *a, const struct node *b)
{
    if (a->taints.count != b->taints.count)
        return false;
    for (size_t i = 0; i < a->taints.count; i++)
        if (!taint_equal(&a->taints.items[i], &b->taints.items[i]))
            return false;
    return labels_equal(&a->labels, &b->labels) &&
           resources_equal(&a->allocatable, &b->allocatable);
}

void node_free(struct node *node)
{
    if (!node)
        return;
    meta_done(&node->meta);
    labels_done(&node->labels);
    vec_foreach(taint, &node->taints) {
        free(taint->key);
        free(taint->value);
        free(taint->effect);
    }
    vec_done(&node->taints);
    resources_done(&node->allocatable);
    free(node);
}

void namespace_free(struct namespace_info *namespace)
{
    if (!namespace)
        return;
    meta_done(&namespace->meta);
    labels_done(&namespace->labels);
    free(namespace);
}

void reference_free(struct reference *reference)
{
    if (!reference)
        return;
    meta_done(&reference->meta);
    free(reference->target);
    free(reference);
}

void volume_free(struct volume *volume)
{
    if (!volume)
        return;
    meta_done(&volume->meta);
    node_selector_done(&volume->nodes);
    free(volume);
}
