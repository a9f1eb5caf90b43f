#include "cuda/node_testing.h"

TEST(processes_share_a_card_until_it_is_full)
{
    struct tenant first = tenant_on_card();
    struct tenant second = tenant_on_card();
    assert_int_equal(tenant_run(first, step_start, 0), 0);
    assert_int_equal(tenant_run(first, step_allocate_mib, CARD_MIB - 599), 0);
    assert_int_equal(tenant_run(first, step_free_mib, 0), 298);
    assert_int_equal(tenant_run(second, step_start, 0), CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(tenant_run(second, step_start, 1), 0);

    tenant_kill(first);
    assert_int_equal(node_used_mib(0), 0);
    assert_int_equal(tenant_run(second, step_start, 0), 0);
}

TENANT_TEST(copies_and_fills_move_bytes_and_keep_holes, tenant_on_card())
{
    const size_t size = (size_t)(60000 * MIB); /* more than the host could hold */
    CUdeviceptr from;
    CUdeviceptr to;
    char text[9] = "";
    OK(step_start(0));
    OK(CALL(cuMemAlloc_v2)(&from, size));
    OK(CALL(cuMemAlloc_v2)(&to, size));
    OK(CALL(cuMemcpyHtoD_v2)(from + size - 8, "abcdefgh", 8));
    OK(CALL(cuMemsetD16_v2)(from + size - 6, 0x2d2b, 2));
    OK(CALL(cuMemcpyDtoD_v2)(to, from, size));
    OK(CALL(cuMemcpyDtoH_v2)(text, to + size - 8, 8));
    OK(strcmp(text, "ab+-+-gh"));

    OK(CALL(cuMemsetD8_v2)(to + size - 4, 0, 4));
    OK(CALL(cuMemcpyDtoH_v2)(text, to + size - 8, 8));
    OK(strcmp(text, "ab+-"));
    EXPECT(CALL(cuMemcpyDtoH_v2)(text, to + size - 7, 8), CUDA_ERROR_INVALID_VALUE);
    EXPECT(CALL(cuMemsetD32_v2)(to + 2, 0, 1), CUDA_ERROR_INVALID_VALUE);
}

TENANT_TEST(the_cpu_can_use_managed_memory, tenant_on_card())
{
    CUdeviceptr address;
    OK(step_start(0));
    OK(CALL(cuMemAllocManaged)(&address, 16, CU_MEM_ATTACH_GLOBAL));
    OK(CALL(cuMemsetD8_v2)(address, 7, 16));
    OK(CALL(cuCtxSynchronize)());
    EXPECT(((char *)address)[15], 7);
}

TENANT_TEST(a_lookup_gives_the_version_of_its_day, tenant_on_card())
{
    static const struct {
        const char *call;
        int version;
        cuuint64_t flags;
        const char *export;
    } cases[] = {
        {"cuMemAlloc", 3010, 0, "cuMemAlloc"},
        {"cuMemAlloc", 3020, 0, "cuMemAlloc_v2"},
        {"cuCtxCreate", 12040, 0, "cuCtxCreate_v3"},
        {"cuCtxCreate", 13000, 2, "cuCtxCreate_v4"},
        {"cuLaunchKernel", 13000, 1, "cuLaunchKernel"},
        {"cuLaunchKernel", 13000, 2, "cuLaunchKernel_ptsz"},
        {"cuMemAllocAsync", 11010, 0, NULL},
        {"cuMemAlloc_v2", 13000, 0, NULL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        void *address;
        OK(CALL(cuGetProcAddress_v2)(cases[i].call, &address, cases[i].version, cases[i].flags,
                                     NULL));
        EXPECT(address, cases[i].export ? tenant_symbol(cases[i].export) : NULL);
    }
}

TEST(only_cards_with_a_device_node_are_seen)
{
    const char *output = node_shell(0, "rm root/dev/nvidia0; " ON_CARD "build/samples/gpu-probe");
    assert_contains(output, node_uuid(1));
    assert_null(strstr(output, node_uuid(0)));
    assert_contains(node_shell(1, "rm root/dev/nvidia1; " ON_CARD "build/samples/gpu-probe"),
                    "CUDA_ERROR_NO_DEVICE");
}

TENANT_TEST(nvml_describes_a_card_and_its_processes, tenant_on_card())
{
    nvmlDevice_t device;
    nvmlDevice_t peer;
    unsigned number = 0;
    EXPECT(CALL(nvmlDeviceGetCount_v2)(&number), NVML_ERROR_UNINITIALIZED);
    OK(CALL(nvmlInit)());
    OK(CALL(nvmlDeviceGetHandleByUUID)(node_uuid(1), &device));
    OK(CALL(nvmlDeviceGetMinorNumber)(device, &number));
    EXPECT(number, 1);

    nvmlGpuP2PStatus_t link;
    OK(CALL(nvmlDeviceGetHandleByIndex_v2)(0, &peer));
    OK(CALL(nvmlDeviceGetP2PStatus)(device, peer, NVML_P2P_CAPS_INDEX_NVLINK, &link));
    EXPECT(link, NVML_P2P_STATUS_OK);

    nvmlProcessInfo_t process;
    OK(CALL(cuInit)(0));
    OK(CALL(nvmlDeviceGetComputeRunningProcesses_v3)(device, &number, &process));
    EXPECT(number, 0);
    OK(step_start(1));
    EXPECT(CALL(nvmlDeviceGetComputeRunningProcesses_v3)(device, &number, NULL),
           NVML_ERROR_INSUFFICIENT_SIZE);
    OK(CALL(nvmlDeviceGetComputeRunningProcesses_v3)(device, &number, &process));
    EXPECT(process.pid, getpid());
    EXPECT(process.usedGpuMemory, 300 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(processes_share_a_card_until_it_is_full),
        node_test(copies_and_fills_move_bytes_and_keep_holes),
        node_test(the_cpu_can_use_managed_memory),
        node_test(a_lookup_gives_the_version_of_its_day),
        node_test(only_cards_with_a_device_node_are_seen),
        node_test(nvml_describes_a_card_and_its_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
