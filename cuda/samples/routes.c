#include "cuda/samples/routes.h"

static const CUmemLocation first_device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};

static const CUDA_ARRAY3D_DESCRIPTOR image = {
    .Width = 4096, .Height = 4096, .Format = CU_AD_FORMAT_FLOAT, .NumChannels = 1};

static CUresult take_linear(struct piece *ret)
{
    return cuMemAlloc(&ret->address, PIECE_BYTES);
}

static CUresult take_pitched(struct piece *ret)
{
    size_t pitch;
    return cuMemAllocPitch(&ret->address, &pitch, 1000, PIECE_BYTES / 1024, 4);
}

static CUresult take_managed(struct piece *ret)
{
    return cuMemAllocManaged(&ret->address, PIECE_BYTES, CU_MEM_ATTACH_GLOBAL);
}

static void free_linear(struct piece piece)
{
    MUST(cuMemFree(piece.address));
}

/* Only the mapping is left to hold the memory. */
static CUresult take_mapped(struct piece *ret)
{
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = first_device};
    CUmemGenericAllocationHandle handle;
    CUresult result = cuMemCreate(&handle, PIECE_BYTES, &where, 0);
    if (result != CUDA_SUCCESS)
        return result;
    MUST(cuMemAddressReserve(&ret->address, PIECE_BYTES, 0, 0, 0));
    MUST(cuMemMap(ret->address, PIECE_BYTES, 0, handle, 0));
    return cuMemRelease(handle);
}

static void unmap(struct piece piece)
{
    MUST(cuMemUnmap(piece.address, PIECE_BYTES));
    MUST(cuMemAddressFree(piece.address, PIECE_BYTES));
}

static CUresult take_async(struct piece *ret)
{
    return cuMemAllocAsync(&ret->address, PIECE_BYTES, NULL);
}

static void free_async(struct piece piece)
{
    MUST(cuMemFreeAsync(piece.address, NULL));
    MUST(cuStreamSynchronize(NULL));
}

static CUresult take_pooled(struct piece *ret)
{
    CUmemPoolProps where = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = first_device};
    CUmemoryPool pool;
    MUST(cuMemPoolCreate(&pool, &where));
    CUresult result = cuMemAllocFromPoolAsync(&ret->address, PIECE_BYTES, pool, NULL);
    MUST(cuMemPoolDestroy(pool));
    return result;
}

static CUresult take_array(struct piece *ret)
{
    return cuArray3DCreate((CUarray *)&ret->handle, &image);
}

static void destroy_array(struct piece piece)
{
    MUST(cuArrayDestroy(piece.handle));
}

static CUresult take_mipmap(struct piece *ret)
{
    return cuMipmappedArrayCreate((CUmipmappedArray *)&ret->handle, &image, 8);
}

static void destroy_mipmap(struct piece piece)
{
    MUST(cuMipmappedArrayDestroy(piece.handle));
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec exec;
    MUST(cuGraphInstantiate(&exec, graph, 0));
    MUST(cuGraphDestroy(graph));
    return exec;
}

CUgraphExec route_allocating_graph(size_t bytes, CUdeviceptr *ret_address)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params = {
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = first_device},
        .bytesize = bytes,
    };
    CUgraph graph;
    CUgraphNode node;
    MUST(cuGraphCreate(&graph, 0));
    MUST(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &params));
    *ret_address = params.dptr;
    return instantiate(graph);
}

static CUresult launch(CUgraphExec exec, struct piece *ret)
{
    CUresult result = cuGraphLaunch(exec, NULL);
    MUST(cuStreamSynchronize(NULL));
    if (result == CUDA_SUCCESS)
        ret->handle = exec;
    else
        MUST(cuGraphExecDestroy(exec));
    return result;
}

static CUresult take_by_node(struct piece *ret)
{
    return launch(route_allocating_graph(PIECE_BYTES, &ret->address), ret);
}

static CUresult take_by_capture(struct piece *ret)
{
    CUgraph graph;
    MUST(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemAllocAsync(&ret->address, PIECE_BYTES, CU_STREAM_PER_THREAD));
    MUST(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    return launch(instantiate(graph), ret);
}

static void free_graph(struct piece piece)
{
    free_async(piece);
    MUST(cuGraphExecDestroy(piece.handle));
    MUST(cuDeviceGraphMemTrim(0));
}

static CUresult take_heap(struct piece *ret)
{
    size_t bytes;
    MUST(cuCtxGetLimit(&bytes, CU_LIMIT_MALLOC_HEAP_SIZE));
    (void)ret;
    return cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, bytes + PIECE_BYTES);
}

static void shrink_heap(struct piece piece)
{
    size_t bytes;
    (void)piece;
    MUST(cuCtxGetLimit(&bytes, CU_LIMIT_MALLOC_HEAP_SIZE));
    MUST(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, bytes - PIECE_BYTES));
}

static CUresult take_module(struct piece *ret)
{
    _Static_assert(PIECE_BYTES == 67108864, "the size of the variable");
    return cuModuleLoadData((CUmodule *)&ret->handle, ".version 7.0\n"
                                                      ".target sm_70\n"
                                                      ".address_size 64\n"
                                                      ".visible .global .b8 piece[67108864];\n");
}

static void unload_module(struct piece piece)
{
    MUST(cuModuleUnload(piece.handle));
}

const struct route routes[] = {
    {"cuMemAlloc", PIECE_BYTES, take_linear, free_linear},
    {"cuMemAllocPitch", PIECE_BYTES, take_pitched, free_linear},
    {"cuMemAllocManaged", PIECE_BYTES, take_managed, free_linear},
    {"cuMemCreate", PIECE_BYTES, take_mapped, unmap},
    {"cuMemAllocAsync", 2 * PIECE_BYTES, take_async, free_async},
    {"cuMemAllocFromPoolAsync", 2 * PIECE_BYTES, take_pooled, free_async},
    {"cuArray3DCreate", 2 * PIECE_BYTES, take_array, destroy_array},
    {"cuMipmappedArrayCreate", 2 * PIECE_BYTES, take_mipmap, destroy_mipmap},
    {"cuGraphAddMemAllocNode", 2 * PIECE_BYTES, take_by_node, free_graph},
    {"captured cuMemAllocAsync", 2 * PIECE_BYTES, take_by_capture, free_graph},
    {"cuModuleLoadData", 2 * PIECE_BYTES, take_module, unload_module},
    {"cuCtxSetLimit", PIECE_BYTES, take_heap, shrink_heap},
};
const size_t route_count = sizeof routes / sizeof *routes;
