/* Labels, and the selectors that match them. */
#pragma once

#include "lib/base/text.h"

struct label {
    char *key, *value;
};

struct labels VEC(struct label);

void labels_add(struct labels *labels, const char *key, const char *value);
const char *labels_get(const struct labels *labels, const char *key); /* NULL if absent */
bool labels_equal(const struct labels *a, const struct labels *b);
void labels_done(struct labels *labels);

enum operator_kind {
    OPERATOR_UNKNOWN, /* matches nothing */
    OPERATOR_IN,
    OPERATOR_NOT_IN,
    OPERATOR_EXISTS,
    OPERATOR_DOES_NOT_EXIST,
    OPERATOR_GREATER,
    OPERATOR_LESS,
};

struct requirement {
    char *key;
    enum operator_kind op;
    bool on_name; /* of a node, in place of a label */
    struct strings values;
};

/* All requirements must hold, so an empty selector matches everything. */
struct selector VEC(struct requirement);

struct requirement *selector_add(struct selector *selector, const char *key, enum operator_kind op);
void selector_add_none(struct selector *selector); /* makes it match nothing */
bool selector_matches(const struct selector *selector, const struct labels *labels);
void selector_done(struct selector *selector);

/* One term must hold. With no terms it matches every node. */
struct node_selector VEC(struct selector);

bool node_selector_matches(const struct node_selector *selector, const char *name,
                           const struct labels *labels);
void node_selector_done(struct node_selector *selector);
