/* The slice as NVML and gpupool-smi show it. */

#include "cuda/node_testing.h"
#include "lib/codec/json.h"
#include "lib/slice/grant.h"
#include "lib/slice/slice.h"

#define SMI_ON_SLICE "GPUPOOL_SLICE=$PWD/slice LD_LIBRARY_PATH=slice/lib "

static struct tenant holding(struct tenant tenant, int64_t mib)
{
    assert_int_equal(tenant_run(tenant, step_start, 0), 0);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, mib), 0);
    return tenant;
}

static void limit_with_unseen(int64_t unseen_mib)
{
    struct slice_card card = {.memory_request_mib = 900,
                              .memory_limit_mib = 1000,
                              .compute_request_percent = 20,
                              .memory_unseen_mib = unseen_mib};
    struct error err;
    text_copy(card.uuid, sizeof card.uuid, node_uuid(0));
    assert_int_equal(slice_write("slice", &card, 1, &err), 0);
}

static nvmlDevice_t first_device(void)
{
    nvmlDevice_t device;
    OK(CALL(nvmlInit_v2)());
    OK(CALL(nvmlDeviceGetHandleByIndex_v2)(0, &device));
    return device;
}

static int64_t step_nvml_used_mib(int64_t unused)
{
    nvmlMemory_t memory;
    OK(CALL(nvmlDeviceGetMemoryInfo)(first_device(), &memory));
    return unused + (int64_t)memory.used / MIB;
}

TEST(what_the_agent_charges_counts_until_it_is_withdrawn)
{
    limit_with_unseen(200);
    struct tenant tenant = holding(tenant_on_slice(), 100);
    assert_int_equal(tenant_run(tenant, step_total_mib, 0), 1000);
    assert_int_equal(tenant_run(tenant, step_free_mib, 0), 400);
    assert_int_equal(tenant_run(tenant, step_nvml_used_mib, 0), 600);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 402), CUDA_ERROR_OUT_OF_MEMORY);

    limit_with_unseen(5000);
    assert_int_equal(tenant_run(tenant, step_free_mib, 0), 0);
    assert_int_equal(tenant_run(tenant, step_nvml_used_mib, 0), 1000);
    limit_with_unseen(0);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 600), 0);
}

static int64_t step_expect_only(int64_t pid)
{
    nvmlDevice_t device = first_device();
    nvmlProcessInfo_t infos[4];
    nvmlProcessInfo_v1_t old;
    unsigned count = 0;
    EXPECT(CALL(nvmlDeviceGetComputeRunningProcesses_v3)(device, &count, NULL),
           NVML_ERROR_INSUFFICIENT_SIZE);
    EXPECT(count, 1);
    OK(CALL(nvmlDeviceGetComputeRunningProcesses)(device, &count, &old));
    count = ARRAY_SIZE(infos);
    OK(CALL(nvmlDeviceGetComputeRunningProcesses_v3)(device, &count, infos));
    EXPECT(count, 1);
    EXPECT(infos[0].pid, pid);
    EXPECT(old.pid, pid);
    EXPECT(old.usedGpuMemory, infos[0].usedGpuMemory);
    OK(CALL(nvmlDeviceGetGraphicsRunningProcesses_v3)(device, &count, infos + 1));
    EXPECT(count, 0);
    return (int64_t)infos[0].usedGpuMemory / MIB;
}

TEST(nvml_lists_the_claims_live_processes_and_no_neighbour)
{
    node_limit(1000, 0);
    holding(tenant_on_card(), 50);
    struct tenant ours = holding(tenant_on_slice(), 100);
    tenant_kill(holding(tenant_on_slice(), 10));
    assert_int_equal(tenant_run(tenant_on_slice(), step_expect_only, ours.pid), 400);
}

static int64_t step_utilization(int64_t unused)
{
    nvmlUtilization_t rates;
    OK(CALL(nvmlDeviceGetUtilizationRates)(first_device(), &rates));
    return unused + rates.gpu;
}

TEST(compute_in_use_is_the_claims_while_it_is_gated_and_otherwise_the_cards)
{
    struct grant grant;
    struct error err;
    node_limit(1000, 0);
    assert_int_equal(grant_open("slice", node_uuid(0), &grant, &err), 0);
    grant.page->used_permille = 368;

    grant_set_gate(&grant, SLICE_GATE_CLOSED);
    assert_int_equal(tenant_run(tenant_on_slice(), step_utilization, 0), 37);
    assert_contains(node_shell(0, SMI_ON_SLICE "build/bin/gpupool-smi --json"),
                    "\"usedPercent\": 36.8, \"usedByWholeCard\": false");

    grant_set_gate(&grant, SLICE_GATE_FREE);
    assert_int_equal(tenant_run(tenant_on_slice(), step_utilization, 0), 0);
    assert_contains(node_shell(0, SMI_ON_SLICE "build/bin/gpupool-smi --json"),
                    "\"usedPercent\": 0.0, \"usedByWholeCard\": true");
    grant_close(&grant);
}

struct shown {
    const char *mode, *name;
    int used_mib, request_mib, limit_mib, request_percent, limit_percent, pid, process_mib;
};

/* The first GPU, which has one process. Valid until the next call. */
static struct shown show(const char *command)
{
    static json_t *document;
    struct shown shown;
    json_decref(document);
    document = json_loads(node_shell(0, command), 0, NULL);
    assert_int_equal(json_unpack(document,
                                 "{s:s, s:[{s:s, s:{s:i,s:i,s:i}, s:{s:i,s:i}, s:[{s:i,s:i}!]}]}",
                                 "mode", &shown.mode, "gpus", "name", &shown.name, "memory",
                                 "usedMiB", &shown.used_mib, "requestMiB", &shown.request_mib,
                                 "limitMiB", &shown.limit_mib, "compute", "requestPercent",
                                 &shown.request_percent, "limitPercent", &shown.limit_percent,
                                 "processes", "pid", &shown.pid, "memoryMiB", &shown.process_mib),
                     0);
    return shown;
}

TEST(smi_shows_a_slice)
{
    limit_with_unseen(20);
    holding(tenant_on_card(), 50);
    struct tenant ours = holding(tenant_on_slice(), 100);

    struct shown shown = show(SMI_ON_SLICE "build/bin/gpupool-smi --json");
    assert_string_equal(shown.mode, "Virtual");
    assert_string_equal(shown.name, "SIM-TEST");
    assert_true(shown.used_mib == 420 && shown.request_mib == 900 && shown.limit_mib == 1000);
    assert_true(shown.request_percent == 20 && shown.limit_percent == 100);
    assert_true(shown.pid == ours.pid && shown.process_mib == 400);

    const char *table = node_shell(0, SMI_ON_SLICE "build/bin/gpupool-smi");
    assert_contains(table, "Memory (MiB)       420      900     1000\n");
    assert_contains(table, "400  view_test\n");
}

TEST(smi_shows_whole_cards)
{
    struct tenant ours = holding(tenant_on_card(), 50);
    struct shown shown = show(ON_CARD "build/bin/gpupool-smi --json");
    assert_string_equal(shown.mode, "Physical");
    assert_true(shown.used_mib == 350 && shown.limit_mib == CARD_MIB);
    assert_true(shown.pid == ours.pid && shown.process_mib == 350);
}

TEST(smi_needs_no_library_to_show_a_slice)
{
    limit_with_unseen(0);
    holding(tenant_on_slice(), 100);
    node_shell(0, "cp build/bin/gpupool-smi . && ! readelf -l gpupool-smi | grep INTERP");
    assert_int_equal(show(SMI_ON_SLICE "./gpupool-smi --json").used_mib, 400);
    assert_contains(node_shell(1, "./gpupool-smi"), "needs glibc");
}

TEST(smi_is_not_misled_by_what_a_tenant_writes)
{
    limit_with_unseen(0);
    holding(tenant_on_slice(), 100);
    node_shell(0, "yes \"$(printf '\\033\"\\\\')\" | head -c 48 | "
                  "dd of=$(echo slice/shared/*.ledger.v1) bs=1 seek=16400 conv=notrunc");
    assert_int_equal(show(SMI_ON_SLICE "build/bin/gpupool-smi --json").process_mib, 400);
    assert_null(strchr(node_shell(0, SMI_ON_SLICE "build/bin/gpupool-smi"), '\033'));

    node_shell(0, "truncate -s 10 slice/shared/*.ledger.v1");
    assert_contains(node_shell(1, SMI_ON_SLICE "build/bin/gpupool-smi"), "it is damaged");
    assert_contains(node_shell(2, "build/bin/gpupool-smi --jsn"), "unexpected argument: --jsn");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(what_the_agent_charges_counts_until_it_is_withdrawn),
        node_test(nvml_lists_the_claims_live_processes_and_no_neighbour),
        node_test(compute_in_use_is_the_claims_while_it_is_gated_and_otherwise_the_cards),
        node_test(smi_shows_a_slice),
        node_test(smi_shows_whole_cards),
        node_test(smi_needs_no_library_to_show_a_slice),
        node_test(smi_is_not_misled_by_what_a_tenant_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
