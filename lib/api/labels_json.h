/* Labels and selectors from JSON. Each function appends to its result. */
#pragma once

#include "lib/api/labels.h"
#include "lib/codec/json.h"

void labels_from_json(const json_t *map, struct labels *labels);

/* A plain map of labels that must all be there. */
void selector_from_map(const json_t *map, struct selector *selector);

/* A LabelSelector. NULL adds nothing. */
void selector_from_json(const json_t *json, struct selector *selector);

/* A NodeSelector. NULL adds nothing. */
void node_selector_from_json(const json_t *json, struct node_selector *selector);
