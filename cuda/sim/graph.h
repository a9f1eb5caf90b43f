/* Graphs: work, and the order in which it must run. */
#pragma once

#include "cuda/sim/engine.h"

struct node {
    struct object object;
    struct graph *graph;
    struct work *work;   /* NULL for an empty node or a child graph */
    struct graph *child; /* owned */
    struct nodes dependencies;
    bool marked;
};

struct graph {
    struct object object;
    struct nodes nodes;
    bool capturing;
    bool is_child;
};

struct graph *graph_new(void);
CUresult graph_find(CUgraph handle, struct graph **ret);
CUresult node_find(CUgraphNode handle, struct node **ret);

/* Whether each is the handle of a node of this graph. */
CUresult graph_check_nodes(const struct graph *graph, struct node *const *nodes, size_t count);

/* Borrows `work`. */
CUresult graph_add(struct graph *graph, struct node *const *dependencies, size_t count,
                   struct work *work, struct node **ret);

/* A graph that allocates or frees memory cannot be copied. */
CUresult graph_clone(const struct graph *graph, struct graph **ret);

/* Leaves marked only these nodes and all that they depend on. */
CUresult graph_mark_ancestors(struct graph *graph, const struct nodes *nodes);

/* Appends the nodes that have work, those of children too, each after what it depends on. */
CUresult graph_flatten(struct graph *graph, struct nodes *order);

/* Adds those that the set lacks. */
CUresult nodes_merge(struct nodes *set, struct node *const *nodes, size_t count);
