/* Fat binaries, and what can be asked of kernels, pointers and graphs, or changed in them. */

#include "cuda/sim/kernels_testing.h"

#define STORE_X(value) KERNEL("st.global.u32 [%x], " #value ";")
#define INVALID CUDA_ERROR_INVALID_VALUE

/* Laid out as nvcc's are. Members of kind 1 are PTX. */
struct fatbin {
    uint32_t magic, version_and_size;
    uint64_t bytes;
    struct member {
        uint32_t kind, header_bytes;
        uint64_t bytes;
        uint32_t before[3], architecture, after[2];
        uint64_t flags, rest[2];
        char text[512];
    } members[3];
};
#define MEMBER(kind, capability, ptx)                          \
    {                                                          \
        kind, 64, 512, .architecture = capability, .text = ptx \
    }

static const struct fatbin three_members = {
    0xba55ed50,
    1 | 16 << 16,
    sizeof three_members.members,
    {MEMBER(1, 75, STORE_X(75)), MEMBER(2, 80, "\177ELF"), MEMBER(1, 90, STORE_X(90))}};

static CUresult try_to_load(const struct fatbin *fatbin, char *log)
{
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    return CALL(cuModuleLoadDataEx)(&(CUmodule){0}, fatbin, 2, options,
                                    (void *[]){log, (void *)256});
}

TENANT_TEST(a_fat_binary_gives_the_ptx_that_the_card_can_run, started_tenant())
{
    _Atomic uint32_t *word = new_words(1);
    OK(launch(load((const char *)&three_members), NULL, (uintptr_t)word));
    OK(step_synchronize(0));
    EXPECT(*word, 75);

    char log[256];
    struct fatbin changed = three_members;
    changed.members[0].flags = 0x8000;
    EXPECT(try_to_load(&changed, log), CUDA_ERROR_NO_BINARY_FOR_GPU);
    EXPECT(strstr(log, "--no-compress") != NULL, true);
    changed.members[0].kind = 2;
    EXPECT(try_to_load(&changed, log), CUDA_ERROR_NO_BINARY_FOR_GPU);
    changed.members[2].bytes++;
    EXPECT(try_to_load(&changed, log), CUDA_ERROR_INVALID_IMAGE);

    for (size_t missing = 0; missing < 2; missing++) {
        FILE *file = xcheck(fopen("k.fatbin", "we"));
        EXPECT(fwrite(&three_members, sizeof three_members - missing, 1, file), 1);
        OK(fclose(file));
        EXPECT(CALL(cuModuleLoad)(&(CUmodule){0}, "k.fatbin"),
               missing ? CUDA_ERROR_INVALID_IMAGE : 0);
    }
}

TENANT_TEST(a_kernel_gets_more_shared_memory_only_by_asking, started_tenant())
{
    const CUfunction_attribute most = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUfunction function = load(KERNEL(".shared .u32 t[256]; st.shared.u32 [t+65532], 1;"));
    void *values[] = {&(uint64_t){0}};
    int value, threads;
    OK(CALL(cuFuncGetAttribute)(&value, most, function));
    EXPECT(value, 47 * 1024);
    EXPECT(CALL(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 65536, NULL, values, NULL), INVALID);
    OK(CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor)(&value, function, 256, 65536));
    EXPECT(value, 0);

    EXPECT(CALL(cuFuncSetAttribute)(function, most, 1 << 20), INVALID);
    OK(CALL(cuFuncSetAttribute)(function, most, 65536));
    OK(CALL(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 65536, NULL, values, NULL));
    OK(step_synchronize(0));
    OK(CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor)(&value, function, 256, 65536));
    EXPECT(value, 2);
    OK(CALL(cuOccupancyMaxPotentialBlockSize)(&value, &threads, function, NULL, 0, 600));
    EXPECT(threads, 512);
    EXPECT(value, 2 * 108);
}

TENANT_TEST(an_unknown_pointer_has_null_attributes_and_a_bus_id_names_its_card, started_tenant())
{
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_HOST_POINTER};
    unsigned type;
    void *host;
    _Atomic uint32_t *pinned = new_words(1);
    OK(CALL(cuPointerGetAttributes)(2, asked, (void *[]){&type, &host}, (uintptr_t)pinned));
    EXPECT(type == CU_MEMORYTYPE_HOST && host == (void *)pinned, true);
    OK(CALL(cuPointerGetAttributes)(2, asked, (void *[]){&type, &host}, (uintptr_t)&type));
    EXPECT(type == 0 && !host, true);
    EXPECT(CALL(cuPointerGetAttribute)(&type, asked[0], (uintptr_t)&type), INVALID);

    char id[16];
    CUdevice device;
    OK(CALL(cuDeviceGetPCIBusId)(id, sizeof id, 1));
    OK(CALL(cuDeviceGetByPCIBusId)(&device, id));
    EXPECT(device, 1);
    EXPECT(CALL(cuDeviceGetByPCIBusId)(&device, "ff:1f.0"), CUDA_ERROR_INVALID_DEVICE);
    EXPECT(CALL(cuDeviceGetByPCIBusId)(&device, "a:b:c:d"), INVALID);
}

TENANT_TEST(edges_can_be_listed_and_removed, started_tenant())
{
    CUgraph graph;
    CUgraphNode nodes[3], from[3], to[3];
    size_t count = 3;
    OK(CALL(cuGraphCreate)(&graph, 0));
    for (size_t i = 0; i < 3; i++)
        OK(CALL(cuGraphAddEmptyNode)(&nodes[i], graph, nodes, i > 0));
    OK(CALL(cuGraphGetEdges)(graph, from, to, &count));
    EXPECT(count == 2 && from[1] == nodes[0] && to[1] == nodes[2] && !from[2], true);
    OK(CALL(cuGraphNodeGetDependentNodes)(nodes[0], NULL, &count));
    EXPECT(count, 2);

    OK(CALL(cuGraphRemoveDependencies)(graph, from, to, 1));
    EXPECT(CALL(cuGraphRemoveDependencies)(graph, from, to, 1), INVALID);
    OK(CALL(cuGraphGetRootNodes)(graph, from, &count));
    EXPECT(count == 2 && from[1] == nodes[1], true);
    OK(CALL(cuGraphDestroyNode)(nodes[0]));
    OK(CALL(cuGraphNodeGetDependencies)(nodes[2], NULL, &count));
    EXPECT(count, 0);
}

TENANT_TEST(a_node_and_its_executable_copy_change_apart, started_tenant())
{
    _Atomic uint32_t *words = new_words(3);
    _Atomic uint32_t *target = words;
    CUDA_KERNEL_NODE_PARAMS params = {
        load(INCREMENT_X), 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]){&target}};
    CUgraph graph;
    CUgraphNode node, later;
    CUgraphExec exec;
    OK(CALL(cuGraphCreate)(&graph, 0));
    OK(CALL(cuGraphAddKernelNode_v2)(&node, graph, NULL, 0, &params));
    OK(CALL(cuGraphInstantiateWithFlags)(&exec, graph, 0));
    target = words + 1;
    OK(CALL(cuGraphKernelNodeSetParams_v2)(node, &params));
    OK(CALL(cuGraphLaunch)(exec, NULL));
    target = words + 2;
    OK(CALL(cuGraphExecKernelNodeSetParams_v2)(exec, node, &params));
    OK(CALL(cuGraphLaunch)(exec, NULL));
    OK(step_synchronize(0));
    EXPECT(words[0] == 1 && words[1] == 0 && words[2] == 1, true);

    OK(CALL(cuGraphAddKernelNode_v2)(&later, graph, NULL, 0, &params));
    EXPECT(CALL(cuGraphExecKernelNodeSetParams_v2)(exec, later, &params), INVALID);
    OK(CALL(cuGraphKernelNodeGetParams_v2)(node, &params));
    EXPECT(*(void **)params.kernelParams[0], words + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(a_fat_binary_gives_the_ptx_that_the_card_can_run),
        node_test(a_kernel_gets_more_shared_memory_only_by_asking),
        node_test(an_unknown_pointer_has_null_attributes_and_a_bus_id_names_its_card),
        node_test(edges_can_be_listed_and_removed),
        node_test(a_node_and_its_executable_copy_change_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
