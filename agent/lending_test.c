/* What the agent makes of the ledger and of its slices' accounts, for the lender and the status. */
#include "agent/lending.h"

#include "agent/amounts.h"
#include "agent/host_testing.h"
#include "agent/metrics.h"
#include "agent/slices.h"
#include "lib/base/clock.h"
#include "lib/base/scratch_testing.h"
#include "lib/base/text.h"
#include "lib/slice/room.h"
#include "lib/slice/slice.h"

static struct event_base *base;
static struct lending lending;
static struct gpu gpu = {.uuid = CARD, .memory_mib = CARD_MIB};

static void ignore(void *data __attribute__((unused)))
{
}

static int setup(void **state)
{
    base = event_base_new();
    assert_done(lending_init(&lending, base, ignore, NULL, &err));
    return host_setup(state);
}

static int teardown(void **state)
{
    lending_done(&lending);
    event_base_free(base);
    return host_teardown(state);
}

static struct gpunode gpunode_now(void)
{
    return (struct gpunode){
        .assignments = ledger, .host_memory_mib = 5000, .inventory.gpus = {&gpu, 1}};
}

/* Returns whether a claim waits to resume. */
static bool lend(int64_t used_mib)
{
    auto_survey struct survey *survey = fixture_survey(clock_monotonic_ms() + 1, used_mib);
    struct gpunode gpunode = gpunode_now();

    amounts_follow(tenants, &ledger);
    return lending_update(&lending, tenants, &gpunode, survey);
}

/* While the driver sees a process of a's pod that holds so much. */
static struct inventory report_beside(int64_t mib)
{
    auto_survey struct survey *survey = fixture_survey(0, mib);
    struct process *process = vec_add(&survey->cards.items->processes);
    struct gpunode gpunode = gpunode_now();
    struct inventory inventory = {0};

    process->mib = mib;
    text_copy(process->pod_uid, sizeof process->pod_uid, ledger.items->holders.items->pod_uid);
    lending_report(&lending, tenants, &gpunode, survey, &inventory);
    return inventory;
}

static struct inventory report(void)
{
    return report_beside(0);
}

static struct assignment *start_elastic_a(void)
{
    struct assignment *assignment = fixture_book(&ledger, (struct sketch){"a", 9000});

    assignment->allocations.items->portion = (struct portion){2000, 9000, .spills = true};
    assignment->suspendable = true;
    assert_done(host_admit("a"));
    return assignment;
}

static void place(int process, int64_t resident_mib, int64_t spilled_mib, int64_t fixed_mib,
                  enum slice_stage stage)
{
    const struct slice_ledger_place own = {
        {resident_mib * SLICE_MIB, spilled_mib * SLICE_MIB, fixed_mib * SLICE_MIB}, .stage = stage};
    struct flock lock = slice_ledger_place_lock(0, F_WRLCK);

    assert_return_code(fcntl(process, F_OFD_SETLK, &lock), errno);
    assert_int_equal(pwrite(process, &own, sizeof own, SLICE_LEDGER_PLACES_OFFSET), sizeof own);
}

TEST(a_shrink_is_done_once_the_rest_is_spilled_and_what_cannot_move_fits_the_request)
{
    struct assignment *assignment = start_elastic_a();
    auto_fd int process = hold_in_a(6000);

    lend(0);
    assignment->shrunk_generation = 2;
    assignment->allocations.items->portion = (struct portion){1000, 3000, .spills = true};
    lend(0);
    place(process, 3002, 2998, 1000, SLICE_STAGE_RUNNING);
    assert_int_equal(count_over_limit(), 1);
    place(process, 3000, 3000, 1001, SLICE_STAGE_RUNNING);
    assert_int_equal(count_over_limit(), 1);
    place(process, 3000, 3000, 1000, SLICE_STAGE_RUNNING);
    assert_int_equal(count_over_limit(), 0);

    lend(0);
    auto_cleanup(inventory_done) struct inventory status = report();
    assert_in_range(status.host_held_mib, 3000, 3064);

    struct gpunode gpunode = gpunode_now();
    auto_buffer struct buffer text = {0};
    auto_census struct census census = census_take(tenants, &gpunode, NULL);
    metrics_write(&census, &text);
    assert_contains(text.data, "\ngpupool_claim_memory_spilled_bytes{namespace=\"team\","
                               "claim=\"a\",gpu=\"GPU-0\"} 3145728000\n");
}

TEST(a_shrink_spills_into_nothing_that_is_promised_to_another)
{
    struct gpu both[] = {gpu, {.uuid = "GPU-1", .memory_mib = CARD_MIB}};
    struct assignment *shrinking = start_elastic_a();
    auto_fd int process = hold_in_a(9000);
    struct room room;

    place(process, 9000, 0, 300, SLICE_STAGE_RUNNING);
    lend(0);
    shrinking->allocations.items->portion = (struct portion){1000, 2000, .spills = true};
    shrinking->allocations.items->held_mib = 9000;
    struct allocation *other = fixture_book(&ledger, (struct sketch){"b", 1})->allocations.items;
    text_copy(other->gpu, sizeof other->gpu, "GPU-1");
    other->portion = (struct portion){1000, CARD_MIB + 4000, .spills = true};

    struct gpunode gpunode = gpunode_now();
    gpunode.inventory.gpus.items = both;
    gpunode.inventory.gpus.count = 2;
    amounts_follow(tenants, &ledger);
    lending_update(&lending, tenants, &gpunode, NULL);
    assert_done(room_open(SLICE_A, &room, &err));
    assert_int_equal(room.page->rooms[0].target_mib, 9000 - (5000 - 4000));
    room_close(&room);
}

static int suspend_a(void)
{
    struct assignment *assignment = start_elastic_a();
    int process = hold_in_a(3000);

    place(process, 3000, 0, 300, SLICE_STAGE_RUNNING);
    assignment->preemption = (struct preemption){.since_ms = 1, .suspend = true};
    lend(0);
    auto_cleanup(inventory_done) struct inventory under_way = report();
    assert_int_equal(under_way.suspensions.count, 0);

    place(process, 0, 3000, 300, SLICE_STAGE_LEFT);
    lend(0);
    auto_cleanup(inventory_done) struct inventory untrue = report_beside(300);
    assert_int_equal(untrue.suspensions.count, 0);
    auto_cleanup(inventory_done) struct inventory done = report();
    assert_non_null(inventory_suspension(&done, "a"));
    assert_null(inventory_suspension(&done, "a")->failure);
    assignment->preemption = (struct preemption){0};
    assignment->state = ASSIGNMENT_SUSPENDED;
    return process;
}

TEST(a_claim_resumes_only_when_its_preemptor_s_memory_is_really_free)
{
    auto_fd int process = suspend_a();

    start_pod("b", 0);
    assignment_done(&ledger.items[1]);
    vec_remove(&ledger, 1);
    assert_done(tenants_end(tenants, "b", &err));
    ledger.items[0].state = ASSIGNMENT_BOUND;
    assert_true(lend(CARD_MIB));
    assert_true(slices_has_left(tenants->slices_dir, "a"));

    usleep(2000);
    host_pass();
    assert_false(lend(0));
    assert_false(slices_has_left(tenants->slices_dir, "a"));
}

TEST(a_lost_ledger_resumes_nobody)
{
    auto_fd int process = suspend_a();

    assert_false(lending_update(&lending, tenants, NULL, NULL));
    assert_true(slices_has_left(tenants->slices_dir, "a"));
}

TEST(a_claim_beyond_the_budget_is_refused_with_the_cause)
{
    start_elastic_a()->preemption = (struct preemption){.since_ms = 1, .suspend = true};
    auto_fd int process = hold_in_a(5001);

    lend(0);
    auto_cleanup(inventory_done) struct inventory status = report();
    assert_contains(inventory_suspension(&status, "a")->failure, "hostMemory has no room");
}

TEST(spoiled_accounts_are_no_suspension)
{
    start_elastic_a()->preemption = (struct preemption){.since_ms = 1, .suspend = true};
    auto_fd int process = hold_in_a(1000);

    lend(0);
    assert_int_equal(pwrite(process, "spoiled", 8, 0), 8);
    struct gpunode gpunode = gpunode_now();
    lending_update(&lending, tenants, &gpunode, NULL);
    auto_cleanup(inventory_done) struct inventory status = report();
    assert_non_null(inventory_suspension(&status, "a")->failure);
}

TEST(a_claim_is_believed_up_to_the_highest_limit_that_it_has_had)
{
    struct assignment *assignment = start_elastic_a();
    auto_fd int process = hold_in_a(1 << 20);

    place(process, 0, 1 << 20, 0, SLICE_STAGE_RUNNING);
    lend(0);
    lending_done(&lending);
    assert_done(lending_init(&lending, base, ignore, NULL, &err));
    assignment->allocations.items->portion.memory_limit_mib = 9000 - 640;
    lend(0);
    auto_cleanup(inventory_done) struct inventory status = report();
    assert_int_equal(status.host_held_mib, 640);
}

TEST(an_older_limiter_inherits_no_place_with_its_slot)
{
    struct slice_usage usage;

    start_elastic_a();
    int earlier = hold_in_a(300);
    place(earlier, 300, 0, 300, SLICE_STAGE_RUNNING);
    close(earlier);
    auto_fd int process = hold_in_a(2000);
    assert_done(slice_read_usage(SLICE_A, CARD, &usage, &err));
    assert_int_equal(usage.resident_bytes, 2000 * SLICE_MIB);
}

/* Its limiter takes all of its limit unasked, and none of that is lent. */
TEST(a_slice_of_an_earlier_release_keeps_its_room)
{
    struct room room;

    start_elastic_a();
    start_pod("b", 6000);
    auto_fd int process = hold_in_a(9000);
    assert_int_equal(unlink("n/state/slices/b/limits/" SLICE_ROOM_FILE), 0);
    lend(0);
    assert_done(room_open(SLICE_A, &room, &err));
    assert_in_range(room.page->rooms[0].target_mib, 2000, CARD_MIB - 6000);
    room_close(&room);
}

int main(void)
{
#define lending_test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)
    const struct CMUnitTest tests[] = {
        lending_test(
            a_shrink_is_done_once_the_rest_is_spilled_and_what_cannot_move_fits_the_request),
        lending_test(a_shrink_spills_into_nothing_that_is_promised_to_another),
        lending_test(a_claim_resumes_only_when_its_preemptor_s_memory_is_really_free),
        lending_test(a_lost_ledger_resumes_nobody),
        lending_test(a_claim_beyond_the_budget_is_refused_with_the_cause),
        lending_test(spoiled_accounts_are_no_suspension),
        lending_test(a_claim_is_believed_up_to_the_highest_limit_that_it_has_had),
        lending_test(an_older_limiter_inherits_no_place_with_its_slot),
        lending_test(a_slice_of_an_earlier_release_keeps_its_room),
    };
    return cmocka_run_group_tests(tests, host_enter_namespace, scratch_leave);
}
