/* Claims that have been sold more than the card has, judged by the simulated card's record. */

#include <signal.h>
#include <sys/param.h>

#include "cuda/elastic/claims_testing.h"

#define DRIVERS_MARGIN_MIB 256

static const char *const three[] = {"a", "b", "c"};

static int64_t spilled_by_three_mib(void)
{
    return spilled_mib("a") + spilled_mib("b") + spilled_mib("c");
}

/* The last is ready once it has its own room, while the others may still be moving. */
TEST(three_fill_their_limits_and_make_way_for_a_newcomer)
{
    const int64_t excess_mib = 3 * 1638 - (SMALL_MIB - DRIVERS_MARGIN_MIB);
    pid_t fillers[3];

    for (int i = 0; i < 3; i++)
        claim_set(three[i], (struct claim){.request_mib = 820, .limit_mib = 1638});
    for (int i = 0; i < 3; i++)
        fillers[i] = filler_start(three[i], i ? "--threads 2" : "--vmm");
    int64_t before_mib;
    EVENTUALLY((before_mib = spilled_by_three_mib()) >= excess_mib &&
               before_mib <= excess_mib + 44);

    claim_set("new", (struct claim){.request_mib = 1228, .limit_mib = 1228});
    pid_t newcomer = filler_start("new", "");
    assert_int_equal(card_held_mib(newcomer), 1228);
    for (int i = 0; i < 3; i++) {
        EVENTUALLY(card_held_mib(fillers[i]) >= 820);
        assert_int_equal(claim_verdict(three[i]).fault, SLICE_FAULT_NONE);
    }

    filler_finish(newcomer);
    claim_remove("new");
    EVENTUALLY(spilled_by_three_mib() <= excess_mib + 100);
    for (int i = 0; i < 3; i++)
        filler_finish(fillers[i]);
}

TEST(an_unused_request_is_lent_and_its_allocation_waits_for_it)
{
    claim_set("owner", (struct claim){.request_mib = 3000, .limit_mib = 3000});
    claim_set("a", (struct claim){.request_mib = 1000, .limit_mib = 3000});
    struct tenant owner = claim_tenant("owner");
    pid_t borrower = filler_start("a", "");
    assert_int_equal(card_held_mib(borrower), 3000);

    assert_int_equal(tenant_run(owner, step_allocate_mib, 3000 - CONTEXT_MIB), 0);
    assert_int_equal(card_held_mib(owner.pid), 3000);
    EVENTUALLY(card_held_mib(borrower) == 1000);
    assert_int_equal(tenant_run(owner, step_free_last, 0), 0);
    EVENTUALLY(card_held_mib(borrower) == 3000);
    filler_finish(borrower);
}

TEST(a_higher_priority_takes_the_room_of_the_lowest)
{
    claim_set("a", (struct claim){.request_mib = 500, .limit_mib = 1500, .priority = 1});
    claim_set("b", (struct claim){.request_mib = 500, .limit_mib = 1500, .priority = 2});
    claim_set("c", (struct claim){.request_mib = 500, .limit_mib = 1700, .priority = 3});
    pid_t lowest = filler_start("a", ""), middle = filler_start("b", "");
    pid_t highest = filler_start("c", "");

    assert_int_equal(card_held_mib(highest), 1700);
    assert_int_equal(card_held_mib(middle), 1500);
    assert_in_range(card_held_mib(lowest), 500, SMALL_MIB - 3200);
    filler_finish(lowest);
}

TEST(a_neighbour_that_does_not_respond_is_overdue_and_its_end_frees_the_room)
{
    claims_terms.deadline_ms = 300;
    claim_set("a", (struct claim){.request_mib = 1000, .limit_mib = SMALL_MIB});
    pid_t borrower = filler_start("a", "");
    process_stop(borrower);

    claim_set("owner", (struct claim){.request_mib = 3000, .limit_mib = 3000});
    struct tenant owner = claim_process("owner");
    tenant_send(owner, step_start, 0);
    EVENTUALLY(claim_verdict("a").fault == SLICE_FAULT_OVERDUE);
    assert_false(tenant_has_answered(owner, 0));
    filler_kill(borrower);
    assert_int_equal(tenant_receive(owner), 0);
    assert_int_equal(tenant_run(owner, step_allocate_mib, 3000 - CONTEXT_MIB), 0);
}

TEST(a_shrink_below_use_spills_and_refuses_more_and_a_little_room_is_used)
{
    claim_set("a", (struct claim){.request_mib = 1000, .limit_mib = 3000});
    struct tenant tenant = claim_tenant("a");
    tenant_run(tenant, step_mark_mib, 2500);

    claim_set("a", (struct claim){.request_mib = 500, .limit_mib = 1000});
    EVENTUALLY(card_held_mib(tenant.pid) == 1000 && spilled_mib("a") == 1800);
    EVENTUALLY(claims_held_mib() >= 1800);
    assert_int_equal(tenant_run(tenant, step_mark_mib, 2), CUDA_ERROR_OUT_OF_MEMORY);

    claim_set("a", (struct claim){.request_mib = 500, .limit_mib = 1010});
    EVENTUALLY(card_held_mib(tenant.pid) == 1010 && spilled_mib("a") == 1790);
    tenant_run(tenant, step_check_marks, 0);
}

static void set_limit(int64_t mib)
{
    claim_set("a", (struct claim){.request_mib = 2 * CONTEXT_MIB, .limit_mib = mib});
}

/* Dense enough for a move to last. */
#define BUSY "--mib 512 --threads 4 --window-kib 4 --whole"

TEST(moves_are_safe_under_threads_streams_and_graphs_of_two_processes)
{
    set_limit(3000);
    pid_t first = filler_start("a", BUSY), second = filler_start("a", BUSY " --vmm");

    for (int i = 0; i < 3; i++) {
        int64_t kernels = card_kernels(first);
        set_limit(2 * CONTEXT_MIB + 100);
        EVENTUALLY(resident_mib("a") <= 2 * CONTEXT_MIB + 100 && card_kernels(first) > kernels + 8);
        set_limit(3000);
        EVENTUALLY(spilled_mib("a") == 0);
    }
    filler_finish(first);
    filler_finish(second);
}

/* Stops the process while it has a chunk in both places. Each look lets it run a moment longer. */
static void stop_in_mid_move(pid_t process)
{
    struct slice_usage usage;
    int64_t deadline_ms = clock_monotonic_ms() + PATIENCE_MS;
    useconds_t moment_us = 0;

    do {
        assert_true(clock_monotonic_ms() < deadline_ms);
        kill(process, SIGCONT);
        usleep(moment_us += 50);
        process_stop(process);
        usage = claim_usage("a");
    } while (usage.resident_bytes + usage.spilled_bytes <= usage.memory_bytes);
}

TEST(a_program_that_is_killed_in_mid_move_leaves_nothing_and_blocks_nobody)
{
    set_limit(SMALL_MIB);
    struct tenant sibling = claim_tenant("a");
    pid_t victim = filler_start("a", "--mib 3000 --window-kib 16");

    process_stop(victim);
    set_limit(2 * CONTEXT_MIB + 2);
    stop_in_mid_move(victim);
    filler_kill(victim);
    struct slice_usage usage = claim_usage("a");
    assert_int_equal(usage.resident_bytes / MIB, CONTEXT_MIB);
    assert_int_equal(usage.spilled_bytes, 0);
    assert_int_equal(node_used_mib(0), CARD_MIB - SMALL_MIB + CONTEXT_MIB);

    set_limit(SMALL_MIB);
    assert_int_equal(tenant_run(sibling, step_mark_mib, SMALL_MIB - CONTEXT_MIB), 0);
    assert_int_equal(card_held_mib(sibling.pid), SMALL_MIB);
}

TEST(a_lender_that_ends_in_mid_move_is_followed_by_the_next)
{
    claim_set("a", (struct claim){.request_mib = 1000, .limit_mib = SMALL_MIB});
    pid_t borrower = filler_start("a", "--window-kib 16");
    process_stop(borrower);
    claim_set("owner", (struct claim){.request_mib = 3000, .limit_mib = 3000});
    struct tenant owner = claim_process("owner");
    tenant_send(owner, step_start, 0);
    tenant_send(owner, step_allocate_mib, 3000 - CONTEXT_MIB);

    stop_in_mid_move(borrower);
    lender_stop();
    kill(borrower, SIGCONT);
    lender_start();
    assert_int_equal(tenant_receive(owner), 0);
    assert_int_equal(tenant_receive(owner), 0);
    EVENTUALLY(resident_mib("a") == card_held_mib(borrower) &&
               resident_mib("a") + spilled_mib("a") == SMALL_MIB);
    filler_finish(borrower);
}

TEST(with_no_lender_a_borrower_gives_back_and_a_claim_still_gets_its_request)
{
    claim_set("owner", (struct claim){.request_mib = 3000, .limit_mib = 3000});
    claim_set("a", (struct claim){.request_mib = 1000, .limit_mib = 3000});
    struct tenant owner = claim_tenant("owner"), borrower = claim_tenant("a");
    tenant_run(borrower, step_mark_mib, 2600);
    assert_int_equal(spilled_mib("a"), 0);

    lender_stop();
    assert_int_equal(tenant_run(owner, step_allocate_mib, 3000 - CONTEXT_MIB), 0);
    assert_int_equal(tenant_run(borrower, step_mark_mib, 100), 0);
    tenant_run(borrower, step_check_marks, 0);
}

/* Launches for so long behind work that does not end. Returns the longest that one took. */
static int64_t step_launch_beside_endless_work(int64_t ms)
{
    CUfunction function = load(SLEEP_X_NS);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    _Atomic uint32_t *release = hold(new_stream(CU_STREAM_NON_BLOCKING));
    int64_t longest_ms = 0;

    for (int64_t end_ms = clock_monotonic_ms() + ms, now_ms;
         (now_ms = clock_monotonic_ms()) < end_ms; usleep(5000)) {
        OK(launch(function, stream, 1));
        longest_ms = MAX(longest_ms, clock_monotonic_ms() - now_ms);
    }
    *release = 1;
    return longest_ms;
}

/* Tries that grew more patient, as a spill's do, would have reached 4 s. */
TEST(a_fetch_gives_way_to_work_that_does_not_end)
{
    set_limit(1000);
    struct tenant tenant = claim_tenant("a");
    tenant_run(tenant, step_mark_mib, 600);
    set_limit(2 * CONTEXT_MIB + 2);
    EVENTUALLY(resident_mib("a") == 2 * CONTEXT_MIB + 2 && spilled_mib("a") == 298);

    set_limit(1000);
    assert_in_range(tenant_run(tenant, step_launch_beside_endless_work, 3500), 0, 3000);
    EVENTUALLY(spilled_mib("a") == 0);
}

static int64_t step_grow_a_pool_while_capturing(int64_t mib)
{
    CUstream captured = new_stream(CU_STREAM_NON_BLOCKING);

    OK(CALL(cuStreamBeginCapture_v2)(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(CALL(cuMemAllocAsync)(&(CUdeviceptr){0}, (size_t)(mib * MIB),
                             new_stream(CU_STREAM_NON_BLOCKING)));
    return CALL(cuStreamEndCapture)(captured, &(CUgraph){0});
}

TEST(a_thread_does_not_wait_for_the_end_of_its_own_capture)
{
    claim_set("a", (struct claim){.request_mib = 1000, .limit_mib = 5000});
    struct tenant tenant = claim_tenant("a");
    tenant_run(tenant, step_mark_mib, 4200);
    int64_t share_mib = resident_mib("a");

    tenant_send(tenant, step_grow_a_pool_while_capturing, 64);
    assert_true(tenant_has_answered(tenant, PATIENCE_MS));
    assert_int_equal(tenant_receive(tenant), 0);
    EVENTUALLY(resident_mib("a") <= share_mib);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        claims_test(three_fill_their_limits_and_make_way_for_a_newcomer),
        claims_test(an_unused_request_is_lent_and_its_allocation_waits_for_it),
        claims_test(a_higher_priority_takes_the_room_of_the_lowest),
        claims_test(a_neighbour_that_does_not_respond_is_overdue_and_its_end_frees_the_room),
        claims_test(a_shrink_below_use_spills_and_refuses_more_and_a_little_room_is_used),
        claims_test(moves_are_safe_under_threads_streams_and_graphs_of_two_processes),
        claims_test(a_program_that_is_killed_in_mid_move_leaves_nothing_and_blocks_nobody),
        claims_test(a_lender_that_ends_in_mid_move_is_followed_by_the_next),
        claims_test(with_no_lender_a_borrower_gives_back_and_a_claim_still_gets_its_request),
        claims_test(a_fetch_gives_way_to_work_that_does_not_end),
        claims_test(a_thread_does_not_wait_for_the_end_of_its_own_capture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
