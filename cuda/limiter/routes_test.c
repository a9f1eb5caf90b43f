/* The routes other than cuMemAlloc: what each costs, and when it is refunded. */

#include <sys/mman.h>
#include <sys/stat.h>

#include "cuda/node_testing.h"

#define FULL CUDA_ERROR_OUT_OF_MEMORY

static const CUmemLocation host = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};

static CUmemLocation on_device(int device)
{
    return (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device};
}

/* With a context on the first card, and that much free there. */
static struct tenant with_free(int64_t mib, int64_t second_card_mib)
{
    node_limit(300 + mib, second_card_mib);
    struct tenant tenant = tenant_on_slice();
    assert_int_equal(tenant_run(tenant, step_start, 0), 0);
    return tenant;
}

/* What the claim's other processes would see: unlike cuMemGetInfo, it asks no pool. */
static int64_t charged_mib(unsigned card)
{
    nvmlDevice_t device;
    nvmlMemory_t memory;
    OK(CALL(nvmlInit_v2)());
    OK(CALL(nvmlDeviceGetHandleByIndex_v2)(card, &device));
    OK(CALL(nvmlDeviceGetMemoryInfo)(device, &memory));
    return (int64_t)memory.used / MIB - (card == 0 ? 300 : 0);
}

TEST(every_route_stops_at_the_limit_and_gives_back)
{
    node_limit(1001, 0);
    const char *output = node_shell(0, ON_SLICE "build/samples/gpu-memory-check");
    assert_contains(output, "ok: cuMemAlloc: 10 pieces, then CUDA_ERROR_OUT_OF_MEMORY");
    assert_contains(output, "ok: cuGraphAddMemAllocNode: 10 pieces");
    assert_contains(output, "ok: cuModuleLoadData: 10 pieces");
    assert_contains(output, "a context: the card gave 300 MiB, and 300 were charged");
    assert_contains(node_shell(1, ON_CARD "build/samples/gpu-memory-check"), "no limiter");
}

TEST(the_memory_check_takes_only_the_routes_that_it_is_given)
{
    node_limit(1001, 0);
    const char *output = node_shell(0, ON_SLICE "build/samples/gpu-memory-check cuMemCreate");
    assert_contains(output, "ok: cuMemCreate: 10 pieces");
    assert_null(strstr(output, "cuMemAlloc:"));
    assert_contains(node_shell(2, ON_CARD "build/samples/gpu-memory-check cuNothing"),
                    "  cuMemCreate\n");
}

static CUresult create(CUmemGenericAllocationHandle *ret, size_t mib, CUmemLocation location)
{
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
    return CALL(cuMemCreate)(ret, mib * MIB, &where, 0);
}

TENANT_TEST(physical_memory_is_charged_where_it_is, with_free(100, 50))
{
    CUmemGenericAllocationHandle handle;
    EXPECT(create(&handle, 52, on_device(1)), FULL);
    OK(create(&handle, 50, on_device(1)));
    OK(create(&handle, 200, host));
    EXPECT(create(&handle, 1, on_device(0)), CUDA_ERROR_INVALID_VALUE);
    EXPECT(charged_mib(0), 0);
    EXPECT(charged_mib(1), 50);
}

TENANT_TEST(physical_memory_stays_charged_while_anything_refers_to_it, with_free(100, 0))
{
    const size_t bytes = 20 * MIB;
    CUdeviceptr base;
    CUmemGenericAllocationHandle first, second, retained;
    OK(CALL(cuMemAddressReserve)(&base, 3 * bytes, 0, 0, 0));
    OK(create(&first, 20, on_device(0)));
    OK(create(&second, 20, on_device(0)));
    OK(CALL(cuMemMap)(base, bytes, 0, first, 0));
    OK(CALL(cuMemMap)(base + bytes, bytes, 0, first, 0));
    OK(CALL(cuMemMap)(base + 2 * bytes, bytes, 0, second, 0));
    OK(CALL(cuMemRelease)(first));
    OK(CALL(cuMemRelease)(second));
    OK(CALL(cuMemRetainAllocationHandle)(&retained, (void *)(base + 2 * bytes + 5)));
    EXPECT(CALL(cuMemUnmap)(base, bytes / 2), CUDA_ERROR_INVALID_VALUE);
    OK(CALL(cuMemUnmap)(base + bytes, 2 * bytes));
    EXPECT(charged_mib(0), 40);

    OK(CALL(cuMemUnmap)(base, bytes));
    EXPECT(charged_mib(0), 20);
    OK(CALL(cuDevicePrimaryCtxReset_v2)(0));
    OK(step_start(0));
    EXPECT(charged_mib(0), 20);
    OK(CALL(cuMemRelease)(retained));
    EXPECT(charged_mib(0), 0);
}

static CUipcMemHandle *exported;

static int64_t step_export_mib(int64_t mib)
{
    CUdeviceptr address;
    OK(CALL(cuMemAlloc_v2)(&address, (size_t)(mib * MIB)));
    return CALL(cuIpcGetMemHandle)(exported, address);
}

static int64_t step_import(int64_t flags)
{
    return CALL(cuIpcOpenMemHandle_v2)(&(CUdeviceptr){0}, *exported, (unsigned)flags);
}

TEST(only_the_exporter_pays)
{
    exported =
        mmap(NULL, sizeof *exported, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(exported, MAP_FAILED);
    struct tenant exporter = with_free(400, 0), importer = with_free(400, 0);
    assert_int_equal(tenant_run(exporter, step_export_mib, 80), 0);
    assert_int_equal(tenant_run(importer, step_import, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), 0);
    assert_int_equal(tenant_run(importer, step_free_mib, 0), 20);
    assert_int_equal(node_used_mib(0), 680);
    munmap(exported, sizeof *exported);
}

static CUmemoryPool hoarding_pool(int device)
{
    CUmemPoolProps where = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = on_device(device)};
    CUmemoryPool pool;
    OK(CALL(cuMemPoolCreate)(&pool, &where));
    OK(CALL(cuMemPoolSetAttribute)(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(uint64_t){~0UL}));
    return pool;
}

TENANT_TEST(a_pool_is_charged_what_it_has_reserved, with_free(100, 0))
{
    CUdeviceptr first, second;
    OK(CALL(cuMemAllocAsync)(&first, 1, NULL));
    OK(CALL(cuMemAllocAsync_ptsz)(&second, 20 * MIB, NULL));
    EXPECT(charged_mib(0), 32);
    OK(CALL(cuMemFreeAsync)(first, NULL));
    OK(CALL(cuMemFreeAsync_ptsz)(second, NULL));
    EXPECT(charged_mib(0), 32);
    OK(CALL(cuCtxSynchronize)());
    EXPECT(charged_mib(0), 0);
}

TENANT_TEST(a_step_of_a_pool_that_does_not_fit_is_taken_back, with_free(100, 0))
{
    CUdeviceptr address;
    EXPECT(CALL(cuMemAllocAsync)(&address, SIZE_MAX, NULL), FULL);
    EXPECT(CALL(cuMemAllocFromPoolAsync)(&address, 98 * MIB, hoarding_pool(0), NULL), FULL);
    EXPECT(charged_mib(0), 0);
    OK(CALL(cuMemAllocAsync)(&address, 96 * MIB, NULL));
}

TENANT_TEST(idle_memory_serves_its_pool_and_gives_way_to_others, with_free(100, 0))
{
    CUdeviceptr address;
    CUmemoryPool pool = hoarding_pool(0);
    for (int i = 0; i < 3; i++) {
        OK(CALL(cuMemAllocFromPoolAsync)(&address, 96 * MIB, pool, NULL));
        OK(CALL(cuMemFreeAsync)(address, NULL));
    }
    OK(CALL(cuStreamSynchronize)(NULL));
    EXPECT(charged_mib(0), 96);
    OK(step_allocate_mib(100));
}

TENANT_TEST(a_pool_is_charged_to_its_own_card_until_its_last_free, with_free(100, 64))
{
    CUdeviceptr first, second;
    CUmemoryPool pool = hoarding_pool(1);
    OK(CALL(cuMemAllocFromPoolAsync)(&first, 32 * MIB, pool, NULL));
    OK(CALL(cuMemAllocFromPoolAsync)(&second, 32 * MIB, pool, NULL));
    EXPECT(CALL(cuMemAllocFromPoolAsync)(&(CUdeviceptr){0}, 1, pool, NULL), FULL);
    OK(CALL(cuMemPoolDestroy)(pool));
    OK(CALL(cuMemFree_v2)(first));
    EXPECT(charged_mib(0), 0);
    EXPECT(charged_mib(1), 64);
    OK(CALL(cuMemFree_v2)(second));
    EXPECT(charged_mib(1), 0);
}

/* Allocates and frees, that many times over. */
static CUgraph scratch_graph(size_t mib, int times)
{
    CUgraph graph;
    CUdeviceptr address;
    OK(CALL(cuStreamBeginCapture_v2)(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < times; i++) {
        OK(CALL(cuMemAllocAsync_ptsz)(&address, mib * MIB, NULL));
        OK(CALL(cuMemFreeAsync_ptsz)(address, NULL));
    }
    OK(CALL(cuStreamEndCapture)(CU_STREAM_PER_THREAD, &graph));
    return graph;
}

TENANT_TEST(a_graph_that_does_not_fit_never_runs, with_free(100, 0))
{
    CUgraphExec exec;
    CUDA_GRAPH_INSTANTIATE_PARAMS params = {.flags = CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
    CUgraph graph = scratch_graph(128, 1);
    EXPECT(CALL(cuGraphInstantiateWithParams)(&exec, graph, &params), FULL);
    EXPECT(params.flags, CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
    EXPECT(params.result_out, CUDA_GRAPH_INSTANTIATE_ERROR);

    OK(CALL(cuGraphInstantiate_v2)(&exec, graph, NULL, NULL, 0));
    EXPECT(CALL(cuGraphUpload)(exec, NULL), FULL);
    EXPECT(CALL(cuGraphLaunch)(exec, NULL), FULL);
    EXPECT(CALL(cuGraphLaunch_ptsz)(exec, NULL), FULL);
    EXPECT(charged_mib(0), 0);
}

TENANT_TEST(graphs_that_take_turns_pay_once, with_free(100, 0))
{
    CUgraphExec exec;
    for (int i = 0; i < 4; i++) {
        OK(CALL(cuGraphInstantiateWithFlags)(&exec, scratch_graph(64, 3), 0));
        OK(CALL(cuGraphLaunch)(exec, NULL));
        OK(CALL(cuStreamSynchronize)(NULL));
        EXPECT(charged_mib(0), 64);
    }

    OK(step_allocate_mib(100));
    EXPECT(CALL(cuGraphLaunch)(exec, NULL), FULL);
    OK(step_free_last(0));
    OK(CALL(cuGraphLaunch)(exec, NULL));
}

static int64_t step_fill_with_arrays(int64_t side)
{
    CUDA_ARRAY_DESCRIPTOR shape = {(size_t)side, (size_t)side, CU_AD_FORMAT_UNSIGNED_INT8, 4};
    int64_t count = 0;
    for (CUarray array; CALL(cuArrayCreate_v2)(&array, &shape) == CUDA_SUCCESS;)
        count++;
    return count;
}

TEST(arrays_small_and_large_fill_the_slice_and_no_more)
{
    static const struct {
        const char *name;
        int64_t side, count;
    } cases[] = {
        {"small ones share blocks", 256, 32},
        {"large ones take whole blocks", 513, 4},
        {"one that is too large takes nothing", 4096, 0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct tenant tenant = with_free(9, 0);
        assert_row(cases[i].name,
                   tenant_run(tenant, step_fill_with_arrays, cases[i].side) == cases[i].count);
        assert_row(cases[i].name, node_used_mib(0) == (cases[i].count ? 308 : 300));
        tenant_kill(tenant);
    }
}

TENANT_TEST(arrays_go_with_their_context_and_unbacked_ones_are_free, with_free(100, 0))
{
    CUarray array;
    CUDA_ARRAY_DESCRIPTOR_v1 old = {8192, 8192, CU_AD_FORMAT_FLOAT, 1};
    CUDA_ARRAY3D_DESCRIPTOR_v1 old_3d = {8192, 8192, 0, CU_AD_FORMAT_FLOAT, 1, 0};
    EXPECT(CALL(cuArrayCreate)(&array, &old), FULL);
    EXPECT(CALL(cuArray3DCreate)(&array, &old_3d), FULL);

    CUDA_ARRAY3D_DESCRIPTOR shape = {4096, 4096, 0, CU_AD_FORMAT_FLOAT, 1, 0};
    OK(CALL(cuArray3DCreate_v2)(&array, &shape));
    shape.Flags = CUDA_ARRAY3D_DEFERRED_MAPPING;
    OK(CALL(cuArray3DCreate_v2)(&array, &shape));
    EXPECT(charged_mib(0), 64);
    OK(CALL(cuDevicePrimaryCtxReset_v2)(0));
    OK(step_start(0));
    EXPECT(charged_mib(0), 0);
}

TENANT_TEST(a_heap_or_a_stack_may_grow_within_the_limit_and_always_shrink, with_free(100, 0))
{
    OK(CALL(cuCtxSetLimit)(CU_LIMIT_MALLOC_HEAP_SIZE, 108 * MIB));
    EXPECT(CALL(cuCtxSetLimit)(CU_LIMIT_MALLOC_HEAP_SIZE, 110 * MIB), FULL);
    EXPECT(CALL(cuCtxSetLimit)(CU_LIMIT_STACK_SIZE, 2048), FULL);
    EXPECT(CALL(cuCtxSetLimit)(CU_LIMIT_STACK_SIZE, SIZE_MAX), FULL);
    EXPECT(charged_mib(0), 100);
    OK(CALL(cuCtxSetLimit)(CU_LIMIT_MALLOC_HEAP_SIZE, 48 * MIB));
    EXPECT(charged_mib(0), 40);
}

/* The simulator has no green contexts. */
TENANT_TEST(a_green_context_that_the_driver_refuses_costs_nothing, with_free(0, 400))
{
    EXPECT(CALL(cuGreenCtxCreate)(&(CUgreenCtx){0}, NULL, 1, 0), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT(charged_mib(1), 0);
}

#define MODULE_WITH(variables) ".version 7.0\n.target sm_70\n.address_size 64\n" variables
#define MODULE_OF_40_MIB MODULE_WITH(".global .b8 big[41943040];\n")

TENANT_TEST(a_module_is_charged_until_it_or_its_context_goes, with_free(100, 0))
{
    CUmodule first, second, refused;
    FILE *file = fopen("module.ptx", "we");
    EXPECT(file && fputs(MODULE_OF_40_MIB, file) >= 0 && fclose(file) == 0, true);
    OK(CALL(cuModuleLoad)(&first, "module.ptx"));
    OK(CALL(cuModuleLoadDataEx)(&second, MODULE_OF_40_MIB, 0, NULL, NULL));
    EXPECT(CALL(cuModuleLoadData)(&refused, MODULE_OF_40_MIB), FULL);
    EXPECT(CALL(cuModuleLoadData)(NULL, MODULE_OF_40_MIB), CUDA_ERROR_INVALID_VALUE);
    EXPECT(charged_mib(0), 80);
    EXPECT(node_used_mib(0), 380);

    OK(CALL(cuModuleGetGlobal_v2)(&(CUdeviceptr){0}, NULL, second, "big"));
    OK(CALL(cuModuleUnload)(second));
    EXPECT(charged_mib(0), 40);
    OK(CALL(cuDevicePrimaryCtxReset_v2)(0));
    OK(step_start(0));
    EXPECT(charged_mib(0), 0);
}

static int64_t step_load_from_pipe(int64_t unused)
{
    OK(CALL(cuModuleLoad)(&(CUmodule){0}, "pipe"));
    return charged_mib(0) + unused;
}

/* Returns what the loader is charged in all. */
static int64_t load_while_a_neighbour_takes(int64_t mib, struct tenant loader, const char *module)
{
    auto_free char *replace = xasprintf("rm pipe; echo '%s' >pipe", module);
    struct tenant neighbour = tenant_on_card();
    assert_int_equal(tenant_run(neighbour, step_start, 0), 0);
    unlink("pipe");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    tenant_send(loader, step_load_from_pipe, 0);

    /* The load has begun once this opens. Any later one finds a plain file. */
    FILE *pipe = xcheck(fopen("pipe", "we"));
    assert_int_equal(tenant_run(neighbour, step_allocate_mib, mib), 0);
    node_shell(0, replace);
    fputs(module, pipe);
    fclose(pipe);
    return tenant_receive(loader);
}

TEST(what_a_neighbour_takes_during_a_load_is_not_the_modules)
{
    struct tenant loader = with_free(100, 0);
    assert_int_equal(load_while_a_neighbour_takes(2, loader, MODULE_WITH("")), 0);
    assert_int_equal(load_while_a_neighbour_takes(500, loader, MODULE_OF_40_MIB), 40);
}

TENANT_TEST(no_kind_of_context_starts_without_room, with_free(298, 298))
{
    static const char *const calls[] = {"cuCtxCreate",      "cuCtxCreate_v2",
                                        "cuGLCtxCreate",    "cuGLCtxCreate_v2",
                                        "cuVDPAUCtxCreate", "cuVDPAUCtxCreate_v2"};
    CUcontext context;
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        CUresult (*call)(CUcontext *, unsigned, CUdevice, uint32_t, void *) =
            tenant_symbol(calls[i]);
        EXPECT(call(&context, 0, 0, 0, NULL), FULL);
    }
    EXPECT(CALL(cuCtxCreate_v3)(&context, NULL, 0, 0, 0), FULL);
    EXPECT(CALL(cuCtxCreate_v4)(&context, NULL, 0, 0), FULL);
    EXPECT(CALL(cuGreenCtxCreate)(&(CUgreenCtx){0}, NULL, 1, 0), FULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(every_route_stops_at_the_limit_and_gives_back),
        node_test(the_memory_check_takes_only_the_routes_that_it_is_given),
        node_test(physical_memory_is_charged_where_it_is),
        node_test(physical_memory_stays_charged_while_anything_refers_to_it),
        node_test(only_the_exporter_pays),
        node_test(a_pool_is_charged_what_it_has_reserved),
        node_test(a_step_of_a_pool_that_does_not_fit_is_taken_back),
        node_test(idle_memory_serves_its_pool_and_gives_way_to_others),
        node_test(a_pool_is_charged_to_its_own_card_until_its_last_free),
        node_test(a_graph_that_does_not_fit_never_runs),
        node_test(graphs_that_take_turns_pay_once),
        node_test(arrays_small_and_large_fill_the_slice_and_no_more),
        node_test(arrays_go_with_their_context_and_unbacked_ones_are_free),
        node_test(a_heap_or_a_stack_may_grow_within_the_limit_and_always_shrink),
        node_test(a_green_context_that_the_driver_refuses_costs_nothing),
        node_test(a_module_is_charged_until_it_or_its_context_goes),
        node_test(what_a_neighbour_takes_during_a_load_is_not_the_modules),
        node_test(no_kind_of_context_starts_without_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
