/* From the user's description of a cluster's cards to one node's. Pure. */
#pragma once

#include "cuda/sim/node.h"
#include "lib/codec/json.h"

/*
 * `document` is {nodes: {NAME: CARDS}, default: CARDS}, where CARDS is {model, count, memoryMiB,
 * reservedMiB, nvlinks, nvswitchLinks, pcieSwitches, numaNodes}. A node that neither describes has
 * no cards. UUIDs follow from the node's name and the card's index before `renumberBy`.
 */
int description_resolve(json_t *document, const char *node_name, struct sim_node *ret,
                        struct error *err);
