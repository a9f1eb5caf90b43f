/* One seeded draw from a trace, by the method of Weng et al., "Beware of Fragmentation" (USENIX ATC
 * 2023): the nodes and the pods are shuffled, and random pods are repeated or left out until demand
 * is just within the load. */
#pragma once

#include "cli/trace.h"

struct workload {
    struct VEC(const struct trace_node *) nodes;
    struct VEC(const struct trace_pod *) pods;
};

/* `load_percent` is of the GPUs, and each node is there `scale` times. Borrows from the trace. */
int workload_draw(const struct trace *trace, int64_t load_percent, int64_t scale, uint32_t seed,
                  struct workload *ret, struct error *err);
void workload_done(struct workload *workload);
