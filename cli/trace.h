/* A cluster's nodes and the pods that came to it, in the format of Alibaba's
 * cluster-trace-gpu-v2023. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

#define MILLI_PER_GPU 1000

struct trace_node {
    int64_t millicores, memory_mib, gpus;
    char *model;
};

struct trace_pod {
    int64_t millicores, memory_mib, gpus;
    int64_t gpu_milli;     /* of each GPU */
    struct strings models; /* empty: any */
};

struct trace {
    struct VEC(struct trace_node) nodes;
    struct VEC(struct trace_pod) pods;
};

/* Each takes the text of a CSV file, and fails unless some row has a GPU. */
int trace_parse_nodes(struct trace *trace, const struct buffer *text, struct error *err);
int trace_parse_pods(struct trace *trace, const struct buffer *text, struct error *err);

int64_t trace_capacity(const struct trace *trace); /* in thousandths of a GPU */
void trace_done(struct trace *trace);
