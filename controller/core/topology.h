/* The part of node fit that depends on pods on other nodes: required affinity, anti-affinity and
 * topology spread. The pods are counted once for each newcomer; judging a node is then cheap. */
#pragma once

#include "controller/core/cluster.h"

/* Counts of pods, by the value that one label has on their nodes. */
struct domains {
    const char *key;
    struct map counts;
    int64_t least; /* for a spread: the count of the emptiest domain */
};

struct domain_list VEC(struct domains);

struct topology {
    const struct pod *pod;
    struct domain_list attracting, repelling, spreads;
    bool first_of_its_kind; /* its affinity is for pods like itself, and there are none yet */
};

/* All zeroes is the topology of a pod with no constraints. */
void topology_init(struct topology *topology, const struct cluster *cluster, const struct pod *pod);
void topology_done(struct topology *topology);

bool topology_attracts(const struct topology *topology, const struct node *node);
bool topology_repels(const struct topology *topology, const struct node *node);
bool topology_spreads(const struct topology *topology, const struct node *node);
