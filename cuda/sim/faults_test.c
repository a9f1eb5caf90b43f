/* NVML's view of a card at work, and the faults that gpupool-sim injects. */

#include <poll.h>

#include "cuda/sim/kernels_testing.h"

#define SIM "build/bin/gpupool-sim --driver-root root "

static nvmlDevice_t device;
static nvmlEventSet_t events;

static int64_t step_watch(int64_t card)
{
    OK(CALL(nvmlInit_v2)());
    OK(CALL(nvmlDeviceGetHandleByIndex_v2)((unsigned)card, &device));
    OK(CALL(nvmlEventSetCreate)(&events));
    return CALL(nvmlDeviceRegisterEvents)(device, nvmlEventTypeXidCriticalError, events);
}

static int64_t step_next_xid(int64_t timeout_ms)
{
    nvmlEventData_t event;
    nvmlReturn_t result = CALL(nvmlEventSetWait_v2)(events, &event, (unsigned)timeout_ms);
    return result == NVML_SUCCESS ? (int64_t)event.eventData : -(int64_t)result;
}

static int64_t step_ecc_errors(int64_t unused)
{
    unsigned long long count;
    nvmlReturn_t result = CALL(nvmlDeviceGetTotalEccErrors)(
        device, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC, &count);
    return result == NVML_SUCCESS ? (int64_t)count : unused - result;
}

static struct tenant watcher(void)
{
    struct tenant tenant = tenant_on_card();
    assert_int_equal(tenant_run(tenant, step_watch, 0), 0);
    return tenant;
}

static int64_t step_stray(int64_t address)
{
    OK(launch(load(INCREMENT_X), NULL, (uint64_t)address));
    return step_synchronize(0);
}

TEST(xids_arrive_in_order_from_programs_and_from_injection)
{
    struct tenant nvml = watcher();
    struct tenant bystander = started_tenant();
    assert_int_equal(tenant_run(started_tenant(), step_stray, 64), CUDA_ERROR_ILLEGAL_ADDRESS);
    node_shell(0, SIM "--card 1 --inject xid=62 && " SIM "--inject xid=63");
    assert_int_equal(tenant_run(nvml, step_next_xid, 0), 31);
    assert_int_equal(tenant_run(nvml, step_next_xid, 0), 63);
    assert_int_equal(tenant_run(nvml, step_next_xid, 10), -NVML_ERROR_TIMEOUT);
    assert_int_equal(tenant_run(bystander, step_synchronize, 0), 0);
}

TEST(ecc_errors_and_a_lost_card_end_the_work_in_flight)
{
    struct tenant nvml = watcher();
    struct tenant tenant = started_tenant();
    assert_int_equal(tenant_run(tenant, step_sleep_ms, 600000), 0);
    tenant_send(tenant, step_synchronize, 0);
    node_shell(0, SIM "--inject ecc=2");
    assert_int_equal(tenant_receive(tenant), CUDA_ERROR_ECC_UNCORRECTABLE);
    assert_int_equal(tenant_run(nvml, step_next_xid, 0), 48);

    tenant = started_tenant();
    node_shell(0, SIM "--inject lost=1");
    assert_int_equal(tenant_run(tenant, step_synchronize, 0), CUDA_ERROR_LAUNCH_FAILED);
    assert_int_equal(tenant_run(tenant_on_card(), step_start, 0), CUDA_ERROR_DEVICE_UNAVAILABLE);
    assert_int_equal(tenant_run(nvml, step_ecc_errors, 0), -NVML_ERROR_GPU_IS_LOST);
    assert_int_equal(tenant_run(nvml, step_next_xid, 0), 79);
    node_shell(0, SIM "--inject lost=0");
    assert_int_equal(tenant_run(nvml, step_ecc_errors, 0), 2);
}

TEST(nvml_hangs_until_it_is_released)
{
    struct tenant nvml = watcher();
    node_shell(0, SIM "--inject nvml-hangs=1");
    tenant_send(nvml, step_ecc_errors, 0);
    assert_int_equal(poll(&(struct pollfd){nvml.socket, POLLIN, 0}, 1, 100), 0);
    node_shell(0, SIM "--inject nvml-hangs=0");
    assert_int_equal(tenant_receive(nvml), 0);
}

TEST(an_outsider_holds_memory_and_a_bad_fault_is_refused)
{
    assert_contains(node_shell(0, SIM "--inject outsider-mib=1024 --record"),
                    "\"usedBytes\":1073741824");
    assert_int_equal(tenant_run(started_tenant(), step_allocate_mib, CARD_MIB - 1300),
                     CUDA_ERROR_OUT_OF_MEMORY);
    assert_contains(node_shell(1, SIM "--inject lost=yes"), "is not xid=N");
    assert_contains(node_shell(1, SIM "--card 2 --record"), "no simulated card 2");
}

TENANT_TEST(utilisation_shows_once_its_period_is_over, started_tenant())
{
    nvmlUtilization_t rates;
    nvmlProcessUtilizationSample_t sample;
    unsigned count = 1;
    OK(step_watch(0));
    EXPECT(CALL(nvmlDeviceGetProcessUtilization)(device, &sample, &count, 0), NVML_ERROR_NOT_FOUND);
    OK(step_sleep_ms(600000));
    do {
        usleep(10000);
        OK(CALL(nvmlDeviceGetUtilizationRates)(device, &rates));
        count = 1;
    } while (rates.gpu < 99 ||
             CALL(nvmlDeviceGetProcessUtilization)(device, &sample, &count, 0) != NVML_SUCCESS ||
             sample.smUtil < 99);
    EXPECT(sample.pid, getpid());
}

TENANT_TEST(a_link_leads_to_the_card_that_the_description_names, tenant_on_card())
{
    nvmlPciInfo_t pci;
    OK(step_watch(0));
    OK(CALL(nvmlDeviceGetNvLinkRemotePciInfo_v2)(device, 0, &pci));
    OK(strcmp(pci.busId, "00000000:11:00.0"));
    EXPECT(CALL(nvmlDeviceGetNvLinkState)(device, 1, &(nvmlEnableState_t){0}),
           NVML_ERROR_NOT_SUPPORTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(xids_arrive_in_order_from_programs_and_from_injection),
        node_test(ecc_errors_and_a_lost_card_end_the_work_in_flight),
        node_test(nvml_hangs_until_it_is_released),
        node_test(an_outsider_holds_memory_and_a_bad_fault_is_refused),
        node_test(utilisation_shows_once_its_period_is_over),
        node_test(a_link_leads_to_the_card_that_the_description_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
