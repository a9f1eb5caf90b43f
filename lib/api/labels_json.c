#include "lib/api/labels_json.h"

void labels_from_json(const json_t *map, struct labels *labels)
{
    const char *key;
    const json_t *value;

    json_object_foreach((json_t *)map, key, value)
        labels_add(labels, key, json_string_value(value));
}

void selector_from_map(const json_t *map, struct selector *selector)
{
    const char *key;
    const json_t *value;

    json_object_foreach((json_t *)map, key, value)
        strings_add(&selector_add(selector, key, OPERATOR_IN)->values,
                    json_is_string(value) ? json_string_value(value) : "");
}

static enum operator_kind operator_from_name(const char *name)
{
    static const char *const names[] = {
        [OPERATOR_IN] = "In",         [OPERATOR_NOT_IN] = "NotIn",
        [OPERATOR_EXISTS] = "Exists", [OPERATOR_DOES_NOT_EXIST] = "DoesNotExist",
        [OPERATOR_GREATER] = "Gt",    [OPERATOR_LESS] = "Lt",
    };

    for (size_t op = OPERATOR_IN; op < ARRAY_SIZE(names); op++)
        if (text_equal(name, names[op]))
            return (enum operator_kind)op;
    return OPERATOR_UNKNOWN;
}

static void add_expressions(const json_t *expressions, bool on_name, struct selector *selector)
{
    const json_t *item;

    json_each(item, expressions) {
        struct requirement *requirement =
            selector_add(selector, json_text_at(item, "key"),
                         operator_from_name(json_text_at(item, "operator")));
        requirement->on_name = on_name;
        json_strings_at(item, "values", &requirement->values);
    }
}

void selector_from_json(const json_t *json, struct selector *selector)
{
    selector_from_map(json_at(json, "matchLabels"), selector);
    add_expressions(json_at(json, "matchExpressions"), false, selector);
}

void node_selector_from_json(const json_t *json, struct node_selector *selector)
{
    const json_t *terms = json_at(json, "nodeSelectorTerms"), *item;

    json_each(item, terms) {
        struct selector *term = vec_add(selector);

        add_expressions(json_at(item, "matchExpressions"), false, term);
        add_expressions(json_at(item, "matchFields"), true, term);
        if (term->count == 0)
            selector_add_none(term); /* unlike an empty label selector */
    }
}
