#include "cuda/limiter/graph_demand.h"

#include <stdlib.h>

#include "cuda/limiter/allowance.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/spans.h"

struct allocation {
    struct span address;
    int device;
    size_t bytes;
};

struct walk {
    struct graph_demand demand;
    size_t live_bytes[SLICE_MAX_CARDS];
    struct spans live;
};

static CUresult visit_allocation(struct walk *walk, CUgraphNode node)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params = {0};
    CUresult result = DRIVER(cuGraphMemAllocNodeGetParams)(node, &params);
    int device = params.poolProps.location.id;
    if (result != CUDA_SUCCESS || params.poolProps.location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return result;
    if (device < 0 || device >= SLICE_MAX_CARDS)
        return CUDA_ERROR_INVALID_DEVICE;

    struct allocation *allocation = malloc(sizeof *allocation);
    if (!allocation || params.bytesize > MAX_ALLOCATION_BYTES) {
        free(allocation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *allocation = (struct allocation){{params.dptr, 1}, device, params.bytesize};

    /* An address that is still in use is one that the driver has found a way to reuse. */
    if (spans_add(&walk->live, &allocation->address))
        walk->live_bytes[device] += params.bytesize;
    else
        free(allocation);
    if (walk->demand.peak_bytes[device] < walk->live_bytes[device])
        walk->demand.peak_bytes[device] = walk->live_bytes[device];
    walk->demand.any = true;
    return CUDA_SUCCESS;
}

static CUresult visit_free(struct walk *walk, CUgraphNode node)
{
    CUdeviceptr address = 0;
    CUresult result = DRIVER(cuGraphMemFreeNodeGetParams)(node, &address);
    struct allocation *allocation = spans_take(&walk->live, address, 1);
    if (allocation)
        walk->live_bytes[allocation->device] -= allocation->bytes;
    free(allocation);
    return result;
}

static CUresult visit_graph(struct walk *walk, CUgraph graph);

static CUresult visit_node(struct walk *walk, CUgraphNode node)
{
    CUgraphNodeType type;
    CUgraph child;
    CUresult result = DRIVER(cuGraphNodeGetType)(node, &type);
    if (result != CUDA_SUCCESS)
        return result;

    switch (type) {
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return visit_allocation(walk, node);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return visit_free(walk, node);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        result = DRIVER(cuGraphChildGraphNodeGetGraph)(node, &child);
        return result == CUDA_SUCCESS ? visit_graph(walk, child) : result;
    default:
        return CUDA_SUCCESS;
    }
}

static CUresult visit_graph(struct walk *walk, CUgraph graph)
{
    size_t count = 0;
    CUresult result = DRIVER(cuGraphGetNodes)(graph, NULL, &count);
    if (result != CUDA_SUCCESS || count == 0)
        return result;

    CUgraphNode *nodes = calloc(count, sizeof *nodes);
    result = nodes ? DRIVER(cuGraphGetNodes)(graph, nodes, &count) : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; result == CUDA_SUCCESS && i < count; i++)
        result = visit_node(walk, nodes[i]);
    free(nodes);
    return result;
}

CUresult graph_demand_measure(CUgraph graph, struct graph_demand *ret)
{
    struct walk walk = {0};
    CUresult result = visit_graph(&walk, graph);
    for (void *left; (left = spans_take(&walk.live, 0, UINT64_MAX));)
        free(left);
    if (result == CUDA_SUCCESS)
        *ret = walk.demand;
    return result;
}
