#include "lib/api/labels.h"

void labels_add(struct labels *labels, const char *key, const char *value)
{
    *vec_add(labels) = (struct label){xstrdup(key), xstrdup(value ? value : "")};
}

const char *labels_get(const struct labels *labels, const char *key)
{
    vec_foreach(label, labels)
        if (text_equal(label->key, key))
            return label->value;
    return NULL;
}

bool labels_equal(const struct labels *a, const struct labels *b)
{
    vec_foreach(label, a)
        if (!text_equal(labels_get(b, label->key), label->value))
            return false;
    return a->count == b->count;
}

void labels_done(struct labels *labels)
{
    vec_foreach(label, labels) {
        free(label->key);
        free(label->value);
    }
    vec_done(labels);
}

struct requirement *selector_add(struct selector *selector, const char *key, enum operator_kind op)
{
    struct requirement *requirement = vec_add(selector);

    *requirement = (struct requirement){.key = xstrdup(key), .op = op};
    return requirement;
}

void selector_add_none(struct selector *selector)
{
    selector_add(selector, NULL, OPERATOR_UNKNOWN);
}

static bool compares(const struct requirement *requirement, const char *value)
{
    int64_t have, bound;

    if (requirement->values.count != 1 || text_to_int(value, &have) < 0 ||
        text_to_int(requirement->values.items[0], &bound) < 0)
        return false;
    return requirement->op == OPERATOR_GREATER ? have > bound : have < bound;
}

static bool requirement_holds(const struct requirement *requirement, const char *value)
{
    switch (requirement->op) {
    case OPERATOR_IN:
        return strings_contain(&requirement->values, value);
    case OPERATOR_NOT_IN:
        return !strings_contain(&requirement->values, value);
    case OPERATOR_EXISTS:
        return value != NULL;
    case OPERATOR_DOES_NOT_EXIST:
        return value == NULL;
    case OPERATOR_GREATER:
    case OPERATOR_LESS:
        return compares(requirement, value);
    case OPERATOR_UNKNOWN:
        break;
    }
    return false;
}

static bool term_matches(const struct selector *term, const char *name, const struct labels *labels)
{
    vec_foreach(requirement, term)
        if (!requirement_holds(requirement,
                               requirement->on_name ? name : labels_get(labels, requirement->key)))
            return false;
    return true;
}

bool selector_matches(const struct selector *selector, const struct labels *labels)
{
    return term_matches(selector, NULL, labels);
}

void selector_done(struct selector *selector)
{
    vec_foreach(requirement, selector) {
        free(requirement->key);
        strings_done(&requirement->values);
    }
    vec_done(selector);
}

bool node_selector_matches(const struct node_selector *selector, const char *name,
                           const struct labels *labels)
{
    vec_foreach(term, selector)
        if (term_matches(term, name, labels))
            return true;
    return selector->count == 0;
}

void node_selector_done(struct node_selector *selector)
{
    vec_foreach(term, selector)
        selector_done(term);
    vec_done(selector);
}
