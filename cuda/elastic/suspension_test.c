/* Claims that leave their cards and come back, and those that cannot. */

#include <signal.h>

#include "cuda/elastic/claims_testing.h"

static void set_job(int64_t request_mib, bool suspend)
{
    claim_set("job", (struct claim){request_mib, 3000, .suspendable = true, .suspend = suspend});
}

static void suspend_and_resume(int64_t request_mib)
{
    set_job(request_mib, false);
    pid_t first = filler_start("job", "--mib 1000 --threads 2");
    pid_t second = filler_start("job", "--mib 1000 --vmm");

    set_job(request_mib, true);
    EVENTUALLY(claim_verdict("job").suspended);
    int64_t kernels = card_kernels(first);
    assert_int_equal(card_held_mib(first) + card_held_mib(second), 0);
    assert_in_range(spilled_mib("job"), 2600, 2606);
    assert_true(claims_held_mib() >= 2600);

    claim_set("urgent", (struct claim){.request_mib = SMALL_MIB, .limit_mib = SMALL_MIB});
    pid_t preemptor = filler_start("urgent", "");
    assert_int_equal(card_held_mib(preemptor), SMALL_MIB);
    lender_stop();
    lender_start();
    filler_finish(preemptor);
    assert_true(claim_verdict("job").suspended);
    assert_int_equal(card_kernels(first), kernels);

    claim_remove("urgent");
    set_job(request_mib, false);
    EVENTUALLY(card_kernels(first) > kernels && spilled_mib("job") == 0 && claims_held_mib() == 0);
    filler_finish(first);
    filler_finish(second);
}

TEST(a_job_leaves_the_whole_card_and_goes_on_where_it_stopped)
{
    suspend_and_resume(3000);
}

TEST(so_does_an_elastic_one)
{
    suspend_and_resume(1000);
}

TEST(and_one_that_has_spilled_already)
{
    claim_set("neighbour", (struct claim){.request_mib = 3000, .limit_mib = 3000});
    filler_start("neighbour", "");
    set_job(1000, false);
    struct tenant tenant = claim_tenant("job");
    assert_int_equal(tenant_run(tenant, step_mark_mib, 1200), 0);
    assert_true(spilled_mib("job") > 0);

    set_job(1000, true);
    EVENTUALLY(claim_verdict("job").suspended);
    set_job(1000, false);
    tenant_run(tenant, step_check_marks, 0);
}

TEST(a_process_that_starts_meanwhile_waits)
{
    set_job(3000, true);
    EVENTUALLY(claim_verdict("job").suspended);
    struct tenant late = claim_process("job");

    tenant_send(late, step_start, 0);
    assert_false(tenant_has_answered(late, 300));
    assert_int_equal(card_held_mib(late.pid), 0);
    set_job(3000, false);
    assert_int_equal(tenant_receive(late), 0);
}

static void expect_refusal(struct tenant tenant, enum slice_fault fault)
{
    assert_int_equal(tenant_run(tenant, step_mark_mib, 100), 0);
    set_job(3000, true);
    EVENTUALLY(claim_verdict("job").fault != SLICE_FAULT_NONE);
    assert_int_equal(claim_verdict("job").fault, fault);
    assert_false(claim_verdict("job").suspended);
    tenant_run(tenant, step_check_marks, 0);
    set_job(3000, false);
    assert_int_equal(claim_verdict("job").fault, SLICE_FAULT_NONE);
}

static struct tenant job_tenant(void)
{
    set_job(3000, false);
    return claim_tenant("job");
}

static int64_t step_manage(int64_t address)
{
    CUdeviceptr managed = 0;
    OK(address ? CALL(cuMemFree_v2)((CUdeviceptr)address)
               : CALL(cuMemAllocManaged)(&managed, 4096, CU_MEM_ATTACH_GLOBAL));
    return (int64_t)managed;
}

TEST(managed_memory_stands_in_the_way_until_it_is_freed)
{
    struct tenant tenant = job_tenant();
    int64_t managed = tenant_run(tenant, step_manage, 0);

    expect_refusal(tenant, SLICE_FAULT_MANAGED);
    tenant_run(tenant, step_manage, managed);
    EVENTUALLY(claim_usage("job").fault == SLICE_FAULT_NONE);
    set_job(3000, true);
    EVENTUALLY(claim_verdict("job").suspended);
}

static int64_t step_host_handle(int64_t handle)
{
    const CUmemAllocationProp host = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA};
    CUmemGenericAllocationHandle made = 0;
    OK(handle ? CALL(cuMemRelease)((CUmemGenericAllocationHandle)handle)
              : CALL(cuMemCreate)(&made, 2 * MIB, &host, 0));
    return (int64_t)made;
}

TEST(so_does_host_memory_that_the_driver_could_not_restore)
{
    struct tenant tenant = job_tenant();
    int64_t handle = tenant_run(tenant, step_host_handle, 0);

    expect_refusal(tenant, SLICE_FAULT_MANAGED);
    tenant_run(tenant, step_host_handle, handle);
    EVENTUALLY(claim_usage("job").fault == SLICE_FAULT_NONE);
    set_job(3000, true);
    EVENTUALLY(claim_verdict("job").suspended);
}

static int64_t step_share(int64_t unused)
{
    CUdeviceptr address;
    OK(CALL(cuMemAlloc_v2)(&address, 4096));
    return CALL(cuIpcGetMemHandle)(&(CUipcMemHandle){0}, address) + unused;
}

TEST(so_does_legacy_ipc_which_works)
{
    struct tenant tenant = job_tenant();

    assert_int_equal(tenant_run(tenant, step_share, 0), 0);
    expect_refusal(tenant, SLICE_FAULT_SHARED);
}

TEST(the_budget_must_have_room_beside_what_limits_have_booked)
{
    claims_terms.host_mib = 1000;
    claims_terms.booked_mib = 1000 - CONTEXT_MIB - 99;
    expect_refusal(job_tenant(), SLICE_FAULT_HOST_BUDGET);
}

TEST(and_so_must_the_node_s_ram)
{
    claims_terms.keep_free_mib = INT32_MAX;
    expect_refusal(job_tenant(), SLICE_FAULT_NODE_RAM);
}

TEST(a_checkpoint_that_fails_leaves_the_program_running)
{
    card_inject("vgpu=1");
    expect_refusal(job_tenant(), SLICE_FAULT_NOT_SAVED);
}

TEST(a_restore_that_fails_is_reported)
{
    struct tenant tenant = job_tenant();

    tenant_run(tenant, step_mark_mib, 1000);
    set_job(3000, true);
    EVENTUALLY(claim_verdict("job").suspended);
    card_inject("outsider-mib=131000");
    set_job(3000, false);
    EVENTUALLY(claim_verdict("job").fault == SLICE_FAULT_NOT_RESTORED);
}

TEST(none_leaves_until_all_have_stopped)
{
    struct tenant quick = job_tenant(), slow = claim_tenant("job");

    process_stop(slow.pid);
    set_job(3000, true);
    EVENTUALLY(claim_usage("job").held == 1);
    assert_int_equal(tenant_run(quick, step_sleep_ms, 1), 0);
    assert_int_equal(card_held_mib(quick.pid), CONTEXT_MIB);
    kill(slow.pid, SIGCONT);
    EVENTUALLY(claim_verdict("job").suspended);
}

TEST(a_thread_that_waited_for_room_takes_none_once_its_process_has_left)
{
    claim_set("neighbour", (struct claim){.request_mib = 1000, .limit_mib = 3000});
    struct tenant first = job_tenant(), last = claim_tenant("job");
    struct tenant neighbour = claim_tenant("neighbour");

    tenant_run(neighbour, step_mark_mib, 2700);
    process_stop(neighbour.pid);
    tenant_run(first, step_mark_mib, 400);
    tenant_send(first, step_mark_mib, 500);
    assert_false(tenant_has_answered(first, 300));

    process_stop(first.pid);
    set_job(3000, true);
    EVENTUALLY(claim_usage("job").held == 1);
    process_stop(last.pid);
    kill(first.pid, SIGCONT);
    EVENTUALLY(claim_usage("job").left == 1);
    assert_false(tenant_has_answered(first, 200));
    kill(last.pid, SIGCONT);
    EVENTUALLY(claim_verdict("job").suspended);
    assert_int_equal(resident_mib("job"), 0);

    kill(neighbour.pid, SIGCONT);
    set_job(3000, false);
    assert_int_equal(tenant_receive(first), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        claims_test(a_job_leaves_the_whole_card_and_goes_on_where_it_stopped),
        claims_test(so_does_an_elastic_one),
        claims_test(and_one_that_has_spilled_already),
        claims_test(a_process_that_starts_meanwhile_waits),
        claims_test(managed_memory_stands_in_the_way_until_it_is_freed),
        claims_test(so_does_host_memory_that_the_driver_could_not_restore),
        claims_test(so_does_legacy_ipc_which_works),
        claims_test(the_budget_must_have_room_beside_what_limits_have_booked),
        claims_test(and_so_must_the_node_s_ram),
        claims_test(a_checkpoint_that_fails_leaves_the_program_running),
        claims_test(a_restore_that_fails_is_reported),
        claims_test(none_leaves_until_all_have_stopped),
        claims_test(a_thread_that_waited_for_room_takes_none_once_its_process_has_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
