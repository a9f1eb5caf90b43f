/* The routes by which memory is taken, other than the linear one. */

#include "cuda/sim/kernels_testing.h"

#define IDLE_MIB (CARD_MIB - 300)
#define EXPECT_TAKEN(mib) EXPECT(IDLE_MIB - step_free_mib(0), mib)

static const CUmemAllocationProp shareable = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .requestedHandleTypes =
                                                  CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
static const CUmemAccessDesc writable = {{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                         CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

static uint32_t word_at(CUdeviceptr address)
{
    uint32_t word;
    OK(CALL(cuMemcpyDtoH_v2)(&word, address, sizeof word));
    return word;
}

TENANT_TEST(virtual_memory_lasts_until_every_handle_and_mapping_is_gone, started_tenant())
{
    CUmemGenericAllocationHandle handles[2];
    CUdeviceptr start;
    int fd;
    EXPECT(CALL(cuMemCreate)(handles, MIB, &shareable, 0), CUDA_ERROR_INVALID_VALUE);
    OK(CALL(cuMemCreate)(&handles[0], 4 * MIB, &shareable, 0));
    OK(CALL(cuMemExportToShareableHandle)(&fd, handles[0], shareable.requestedHandleTypes, 0));
    OK(CALL(cuMemImportFromShareableHandle)(&handles[1], (void *)(intptr_t)fd,
                                            shareable.requestedHandleTypes));
    OK(CALL(cuMemAddressReserve)(&start, 8 * MIB, 0, 0, 0));
    for (size_t i = 0; i < 2; i++) {
        OK(CALL(cuMemMap)(start + i * 4 * MIB, 4 * MIB, 0, handles[i], 0));
        OK(CALL(cuMemRelease)(handles[i]));
    }
    EXPECT_TAKEN(4);
    EXPECT(CALL(cuMemsetD32_v2)(start, 5, 1), CUDA_ERROR_INVALID_VALUE);
    OK(CALL(cuMemSetAccess)(start, 8 * MIB, &writable, 1));
    OK(CALL(cuMemsetD32_v2)(start + 4 * MIB - 4, 5, 2));
    EXPECT(word_at(start), 5);
    EXPECT(CALL(cuMemFree_v2)(start), CUDA_ERROR_INVALID_VALUE);

    OK(CALL(cuMemRetainAllocationHandle)(handles, (void *)start));
    _Atomic uint32_t *flag = hold(NULL);
    OK(launch(load(INCREMENT_X), NULL, start));
    OK(CALL(cuMemUnmap)(start, 8 * MIB));
    EXPECT_TAKEN(4);
    OK(CALL(cuMemRelease)(handles[0]));
    EXPECT_TAKEN(0);
    *flag = 1;
    EXPECT(step_synchronize(0), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static int64_t pool_mib(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    int64_t bytes;
    OK(CALL(cuMemPoolGetAttribute)(pool, attribute, &bytes));
    return bytes / MIB;
}

TENANT_TEST(a_pool_keeps_what_is_freed_down_to_its_threshold, started_tenant())
{
    CUmemoryPool pool;
    CUdeviceptr at[3];
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    OK(CALL(cuDeviceGetDefaultMemPool)(&pool, 0));
    OK(CALL(cuMemPoolSetAttribute)(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(int64_t){32 * MIB}));
    OK(CALL(cuMemAllocAsync)(&at[0], 20 * MIB, stream));
    _Atomic uint32_t *flag = hold(stream);
    OK(CALL(cuMemFreeAsync)(at[0], stream));
    OK(CALL(cuMemAllocAsync)(&at[1], 20 * MIB, NULL));
    OK(CALL(cuMemAllocAsync)(&at[2], 20 * MIB, stream));
    EXPECT(at[1] != at[0] && at[2] == at[0], true);
    EXPECT(pool_mib(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 40);
    OK(CALL(cuMemFreeAsync)(at[1], stream));
    OK(CALL(cuMemFreeAsync)(at[2], stream));
    EXPECT(pool_mib(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 64);
    *flag = 1;
    OK(step_synchronize(0));
    EXPECT_TAKEN(32);
    OK(CALL(cuMemPoolTrimTo)(pool, 0));
    EXPECT_TAKEN(0);
}

TENANT_TEST(a_graph_takes_memory_at_launch_and_keeps_it_until_a_trim, started_tenant())
{
    CUstream stream = new_stream(0);
    CUdeviceptr address;
    CUgraph graph;
    CUgraphExec exec;
    OK(CALL(cuStreamBeginCapture_v2)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(CALL(cuMemAllocAsync)(&address, 60 * MIB, stream));
    OK(CALL(cuMemsetD32Async)(address, 9, 1, stream));
    OK(CALL(cuStreamEndCapture)(stream, &graph));
    OK(CALL(cuGraphInstantiateWithFlags)(&exec, graph, 0));
    EXPECT_TAKEN(0);
    OK(CALL(cuGraphLaunch)(exec, stream));
    EXPECT(word_at(address), 9);
    EXPECT(CALL(cuGraphLaunch)(exec, stream), CUDA_ERROR_INVALID_VALUE);
    OK(CALL(cuDeviceGraphMemTrim)(0));
    OK(CALL(cuMemFree_v2)(address));
    EXPECT_TAKEN(64);
    OK(CALL(cuDeviceGraphMemTrim)(0));
    EXPECT_TAKEN(0);
}

TENANT_TEST(arrays_are_padded_and_hold_their_bytes, started_tenant())
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {1000, 1024, 0, CU_AD_FORMAT_FLOAT, 4, 0};
    CUmipmappedArray mipmap;
    CUarray array;
    char text[4];
    OK(CALL(cuArray3DCreate_v2)(&array, &shape));
    EXPECT_TAKEN(16);
    OK(CALL(cuArrayDestroy)(array));
    OK(CALL(cuMipmappedArrayCreate)(&mipmap, &shape, 99));
    EXPECT_TAKEN(22);
    OK(CALL(cuMipmappedArrayGetLevel)(&array, mipmap, 10));
    OK(CALL(cuMemcpyHtoA_v2)(array, 12, "abc", 4));
    OK(CALL(cuMemcpyAtoH_v2)(text, array, 12, 4));
    OK(strcmp(text, "abc"));
    EXPECT(CALL(cuMemcpyAtoH_v2)(text, array, 13, 4), CUDA_ERROR_INVALID_VALUE);
    OK(CALL(cuMipmappedArrayDestroy)(mipmap));
    EXPECT_TAKEN(0);
}

TENANT_TEST(modules_and_limits_take_memory_until_their_context_ends, started_tenant())
{
    CUmodule module;
    CUdeviceptr address;
    OK(CALL(cuModuleLoadData)(&module, PTX_HEADER ".global .u32 big[26214400] = {1, 2};"));
    OK(CALL(cuModuleGetGlobal_v2)(&address, NULL, module, "big"));
    EXPECT(word_at(address + 4), 2);
    OK(CALL(cuCtxSetLimit)(CU_LIMIT_MALLOC_HEAP_SIZE, 58 * MIB));
    EXPECT_TAKEN(150);
    OK(CALL(cuDevicePrimaryCtxReset_v2)(0));
    OK(step_start(0));
    EXPECT_TAKEN(0);
    EXPECT(CALL(cuModuleUnload)(module), CUDA_ERROR_INVALID_HANDLE);
}

static int64_t step_export_and_spin(int64_t fd)
{
    CUdeviceptr address;
    CUipcMemHandle handle;
    OK(CALL(cuMemAlloc_v2)(&address, 8 * MIB));
    OK(CALL(cuIpcGetMemHandle)(&handle, address));
    OK(launch(load(SPIN_UNTIL_X_IS_SET), NULL, address));
    EXPECT(write((int)fd, &handle, sizeof handle), sizeof handle);
    return CALL(cuStreamQuery)(NULL);
}

static int64_t step_import_and_set(int64_t fd)
{
    CUdeviceptr address;
    CUipcMemHandle handle;
    EXPECT(read((int)fd, &handle, sizeof handle), sizeof handle);
    OK(CALL(cuIpcOpenMemHandle_v2)(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    return launch(load(INCREMENT_X), NULL, address);
}

TEST(a_kernel_spins_on_another_process_and_only_the_exporter_pays)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct tenant exporter = started_tenant();
    struct tenant importer = started_tenant();
    assert_int_equal(tenant_run(exporter, step_export_and_spin, ends[1]), CUDA_ERROR_NOT_READY);
    assert_int_equal(tenant_run(importer, step_import_and_set, ends[0]), 0);
    assert_int_equal(tenant_run(exporter, step_synchronize, 0), 0);
    assert_int_equal(node_used_mib(0), 608);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(virtual_memory_lasts_until_every_handle_and_mapping_is_gone),
        node_test(a_pool_keeps_what_is_freed_down_to_its_threshold),
        node_test(a_graph_takes_memory_at_launch_and_keeps_it_until_a_trim),
        node_test(arrays_are_padded_and_hold_their_bytes),
        node_test(modules_and_limits_take_memory_until_their_context_ends),
        node_test(a_kernel_spins_on_another_process_and_only_the_exporter_pays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
