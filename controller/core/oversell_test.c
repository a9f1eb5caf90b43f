#include "controller/core/books.h"
#include "controller/core/hostmem.h"
#include "controller/core/tally.h"
#include "controller/core/world_testing.h"

#define ELASTIC(request, limit) "requests: {memory: " #request "}, limits: {memory: " #limit "}"
#define PLAIN(limit) "limits: {memory: " #limit "}"
#define FIFTH_TO_TWO_FIFTHS "requests: {memory: 20%}, limits: {memory: 40%}"
#define HIGH ", priorityClassName: high"
#define SOLD "memoryPercent: 150, hostMemory: 1Ti"
#define FULL "WaitingForCapacity: needs 1 x "
#define NEVER "NoMatchingGPU: needs 1 x "

static void sell(struct world *world, const char *terms)
{
    world_put(world, "GPUPool", "default", "spec: {oversubscription: {%s}}", terms);
}

/* Node a, with 64 GiB of RAM and cards of 32 GiB. */
static struct world *pool_of(int cards, const char *terms)
{
    struct world *world = world_new();

    world_add_node(world, "a", cards, 32);
    world_edit(world, "Node", "a", "status: {allocatable: {memory: 64Gi}}");
    world_put(world, "PriorityClass", "high", "value: 1");
    sell(world, terms);
    return world;
}

static const char *ask(struct world *world, const char *name, const char *fields)
{
    world->now_ms++;
    world_put(world, "GPUClaim", name, "spec: {%s}", fields);
    return world_outcome_of_claim(world, name);
}

static void ask_with_pod(struct world *world, const char *name, const char *fields)
{
    ask(world, name, fields);
    world_pod(world, name, name, "");
    world_settle(world);
}

static const struct host *host_of(const struct world *world)
{
    return map_get(&world->cluster.hosts, "a");
}

static const struct portion *portion_of(const struct world *world, const char *name)
{
    const char *uid = world_find_claim(world, name)->meta.uid;

    return &books_grant_of_claim(&world->cluster, uid)->parts.items->allocations.items->portion;
}

static void confirm_shrinks(struct world *world)
{
    world_edit(world, "GPUNode", "a", "status: {observedGeneration: %lld}",
               (long long)host_of(world)->generation);
    world_settle(world);
}

static const struct row {
    const char *rule, *terms;
    int cards;
    const char *claims[6];
    const char *outcome; /* of the last */
    const char *bound;   /* the positions of those that are in the end */
} rows[] = {
    {"a limit may exceed the card", SOLD, 1, {ELASTIC(31Gi, 36Gi)}, "a-0", "0"},
    {"but not in a plain pool",
     "",
     1,
     {ELASTIC(31Gi, 36Gi)},
     NEVER "36864 MiB; of 1 GPU 1 is too small (largest 32768 MiB)",
     ""},
    {"nor may a request",
     SOLD,
     1,
     {PLAIN(33Gi)},
     NEVER "33792 MiB; of 1 GPU 1 is too small (largest 32768 MiB)",
     ""},
    {"nor a limit exceed memoryPercent",
     SOLD,
     1,
     {ELASTIC(1Gi, 49Gi)},
     NEVER "50176 MiB; of 1 GPU 1 is too small for its limit at the pool's memoryPercent (largest "
           "49152 MiB)",
     ""},
    {"a plain claim fits beside elastic ones",
     SOLD,
     1,
     {FIFTH_TO_TWO_FIFTHS, FIFTH_TO_TWO_FIFTHS, FIFTH_TO_TWO_FIFTHS, "limits: {memory: 30%}" HIGH},
     "a-0",
     "0123"},
    {"a plain pool books whole limits",
     "",
     1,
     {ELASTIC(1Gi, 20Gi), ELASTIC(1Gi, 20Gi)},
     FULL "20480 MiB; of 1 GPU 1 is too full (largest gap 12288 MiB)",
     "0"},
    {"requests fit the card",
     SOLD,
     1,
     {ELASTIC(20Gi, 21Gi), ELASTIC(13Gi, 14Gi)},
     FULL "14336 MiB; of 1 GPU 1 is too full for its request of 13312 MiB (largest gap 12288 MiB)",
     "0"},
    {"limits fit memoryPercent",
     SOLD,
     1,
     {ELASTIC(1Gi, 30Gi), ELASTIC(1Gi, 19Gi)},
     FULL "19456 MiB; of 1 GPU 1 is too full for its limit at the pool's memoryPercent (largest "
          "gap 18432 MiB)",
     "0"},
    {"to the last MiB", SOLD, 1, {ELASTIC(16Gi, 30Gi), ELASTIC(16Gi, 18Gi)}, "a-0", "01"},
    {"hostMemory may be too small for good",
     "memoryPercent: 150, hostMemory: 3Gi",
     1,
     {ELASTIC(1Gi, 36Gi)},
     NEVER "36864 MiB; of 1 GPU 1 is on a node whose hostMemory is too small for 4096 MiB beyond "
           "the cards (largest 3072 MiB)",
     ""},
    {"it is a quarter of the node's RAM, for all its cards",
     "memoryPercent: 150",
     2,
     {ELASTIC(1Gi, 44Gi), ELASTIC(1Gi, 37Gi)},
     FULL "37888 MiB; of 2 GPUs 1 is on a node whose hostMemory is too full for 5120 MiB beyond "
          "the cards (largest gap 4096 MiB), "
          "1 is too full for its limit at the pool's memoryPercent (largest gap 4096 MiB)",
     "0"},
    {"a claim's cards add up",
     "memoryPercent: 150, hostMemory: 7Gi",
     3,
     {ELASTIC(1Gi, 34Gi), ELASTIC(1Gi, 35Gi) ", count: 2"},
     "WaitingForCapacity: needs 2 x 35840 MiB; of 3 GPUs 2 are on a node whose hostMemory is too "
     "full for 6144 MiB beyond the cards (largest gap 5120 MiB), "
     "1 is too full for its limit at the pool's memoryPercent (largest gap 14336 MiB)",
     "0"},
    {"Pack fills an oversold card", SOLD, 2, {ELASTIC(1Gi, 30Gi), PLAIN(8Gi)}, "a-0", "01"},
    {"unless hostMemory is short",
     "memoryPercent: 150, hostMemory: 0",
     2,
     {ELASTIC(1Gi, 30Gi), PLAIN(8Gi)},
     "a-1",
     "01"},
    {"the victim is the one that frees a request",
     SOLD,
     1,
     {ELASTIC(20Gi, 21Gi), ELASTIC(1Gi, 10Gi), PLAIN(16Gi) HIGH},
     "a-0",
     "12"},
    {"or a limit", SOLD, 1, {ELASTIC(1Gi, 30Gi), PLAIN(10Gi), PLAIN(20Gi) HIGH}, "a-0", "12"},
    {"or hostMemory, on another card",
     "memoryPercent: 150, hostMemory: 8Gi",
     3,
     {ELASTIC(32Gi, 38Gi), PLAIN(32Gi), ELASTIC(1Gi, 36Gi) HIGH ", selector: {uuids: [a-2]}"},
     "a-2",
     "12"},
    {"default requests let more in",
     SOLD ", defaultMemoryRequestPercent: 50",
     1,
     {PLAIN(24Gi), PLAIN(24Gi)},
     "a-0",
     "01"},
};

TEST(each_rule_of_overselling_holds)
{
    for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        auto_world struct world *world = pool_of(row->cards, row->terms);
        auto_buffer struct buffer bound = {0};
        const char *outcome = NULL;

        for (char name[] = "0"; row->claims[*name - '0']; ++*name)
            outcome = ask(world, name, row->claims[*name - '0']);
        assert_string_equal(outcome, row->outcome);
        for (char name[] = "0"; row->claims[*name - '0']; ++*name)
            if (text_starts_with(world_outcome_of_claim(world, name), "a-"))
                buffer_printf(&bound, "%s", name);
        assert_row(row->rule, text_equal(buffer_text(&bound), row->bound));
    }
}

static const struct resolution {
    const char *rule, *terms, *claim;
    int64_t request_mib;
    bool spills;
    const char *card;
} resolutions[] = {
    {"a plain pool never spills", "computePercent: 200", ELASTIC(1Gi, 2Gi), .request_mib = 1024},
    {"nor one that spells out the defaults", "memoryPercent: 100, defaultMemoryRequestPercent: 100",
     ELASTIC(1Gi, 2Gi), .request_mib = 1024},
    {"such a pool needs no driver for it", "", ELASTIC(1Gi, 2Gi), 1024, .card = "canSpill: false"},
    {"hostMemory alone lets it", "hostMemory: 25%", ELASTIC(1Gi, 2Gi), 1024, .spills = true},
    {"a plain claim does not", SOLD, PLAIN(2Gi), .request_mib = 2048},
    {"the default request", "defaultMemoryRequestPercent: 25", PLAIN(8Gi), 2048, .spills = true},
    {"of a share", "defaultMemoryRequestPercent: 25", "limits: {memory: 50%}", 4096,
     .spills = true},
    {"has a floor", "defaultMemoryRequestPercent: 25", PLAIN(1Gi), 512, .spills = true},
    {"which holds the context of a large card", "defaultMemoryRequestPercent: 25", PLAIN(2Gi), 1024,
     .spills = true, .card = "multiprocessors: 132"},
    {"which the limit caps", "defaultMemoryRequestPercent: 25", PLAIN(400Mi), .request_mib = 400},
    {"a given request stands", "defaultMemoryRequestPercent: 25", ELASTIC(8Gi, 8Gi),
     .request_mib = 8192},
    {"a whole card is not elastic", "defaultMemoryRequestPercent: 25", "", .request_mib = 32768},
    {"nor is a card that cannot spill", "defaultMemoryRequestPercent: 25", PLAIN(8Gi), 8192,
     .card = "canSpill: false"},
};

TEST(requests_resolve_on_the_terms_of_the_pool)
{
    for (const struct resolution *row = resolutions; row < resolutions + ARRAY_SIZE(resolutions);
         row++) {
        auto_world struct world *world = pool_of(1, row->terms);

        world_edit_card(world, "a", 0, row->card ?: "");
        assert_row(row->rule, text_equal(ask(world, "c", row->claim), "a-0"));
        assert_row(row->rule, portion_of(world, "c")->memory_request_mib == row->request_mib);
        assert_row(row->rule, portion_of(world, "c")->spills == row->spills);
    }
}

TEST(a_claim_keeps_the_floor_that_it_bound_with_until_its_limit_changes)
{
    auto_world struct world *world = pool_of(1, "defaultMemoryRequestPercent: 25");

    assert_string_equal(ask(world, "c", PLAIN(2Gi)), "a-0");
    world_edit_card(world, "a", 0, "multiprocessors: 132");
    world_edit(world, "GPUClaim", "c", "spec: {limits: {compute: 10}}");
    world_settle(world);
    assert_int_equal(portion_of(world, "c")->memory_request_mib, 512);
    world_edit(world, "GPUClaim", "c", "spec: {limits: {memory: 3Gi}}");
    world_settle(world);
    assert_int_equal(portion_of(world, "c")->memory_request_mib, 1024);
}

TEST(an_elastic_claim_waits_for_a_driver_that_can_spill)
{
    auto_world struct world *world = pool_of(1, SOLD);

    world_edit_card(world, "a", 0, "canSpill: false");
    assert_string_equal(
        ask(world, "c", ELASTIC(1Gi, 2Gi)),
        NEVER "2048 MiB; of 1 GPU 1 is under a driver that cannot move memory to the host");
    world_edit_card(world, "a", 0, "canSpill: true");
    assert_string_equal(world_outcome_of_claim(world, "c"), "a-0");
}

TEST(what_the_agent_holds_in_host_ram_counts_only_against_more_excess)
{
    auto_world struct world *world = pool_of(2, "memoryPercent: 150, hostMemory: 8Gi");

    world_edit(world, "GPUNode", "a", "status: {hostHeldMiB: 9000}");
    assert_true(text_starts_with(ask(world, "over", ELASTIC(1Gi, 36Gi)), FULL));
    assert_int_equal(world->cluster.holding.count, 0);
    assert_string_equal(ask(world, "within", ELASTIC(1Gi, 32Gi)), "a-0");
    world_edit(world, "GPUNode", "a", "status: {hostHeldMiB: 4096}");
    assert_string_equal(world_outcome_of_claim(world, "over"), "a-1");
}

TEST(the_head_of_the_queue_holds_host_memory)
{
    auto_world struct world *world = pool_of(3, "memoryPercent: 150, hostMemory: 8Gi");

    ask(world, "first", ELASTIC(32Gi, 36Gi));
    assert_true(text_starts_with(ask(world, "head", ELASTIC(32Gi, 40Gi)), FULL));
    assert_true(text_starts_with(ask(world, "small", ELASTIC(32Gi, 33Gi)), FULL));
    world_delete(world, "GPUClaim", "first");
    assert_true(text_starts_with(world_outcome_of_claim(world, "head"), "a-"));
}

TEST(the_budget_follows_the_pool_and_the_node_and_outlasts_the_pool)
{
    auto_world struct world *world = pool_of(1, "");

    assert_int_equal(hostmem_budget_mib(host_of(world)), 16384);
    world_edit(world, "Node", "a", "status: {allocatable: {memory: 8Gi}}");
    sell(world, "hostMemory: 12.5%");
    assert_int_equal(hostmem_budget_mib(host_of(world)), 1024);
    sell(world, "hostMemory: 0%");
    assert_int_equal(hostmem_budget_mib(host_of(world)), 0);
    sell(world, "hostMemory: 100Gi");
    ask(world, "c", PLAIN(1Gi));
    world_delete(world, "GPUPool", "default");
    assert_int_equal(hostmem_budget_mib(host_of(world)), 102400);
}

TEST(an_edit_of_the_pool_changes_no_bound_claim_and_totals_stay_true)
{
    auto_world struct world *world = pool_of(1, SOLD ", defaultMemoryRequestPercent: 50");
    const struct tally sold = tally_pool(&world->cluster, host_of(world)->pool);

    ask(world, "c", PLAIN(40Gi));
    int64_t revision = host_of(world)->revision;
    sell(world, "");
    assert_string_equal(world_outcome_of_claim(world, "c"), "a-0");
    assert_int_equal(host_of(world)->revision, revision);
    assert_int_equal(sold.capacity_mib, 49152);
    assert_int_equal(tally_pool(&world->cluster, host_of(world)->pool).capacity_mib, 40960);
}

TEST(a_default_request_follows_edits_live_at_the_percent_that_it_bound_with)
{
    auto_world struct world *world = pool_of(1, "defaultMemoryRequestPercent: 50");

    ask_with_pod(world, "c", PLAIN(4Gi));
    ask_with_pod(world, "tiny", PLAIN(400Mi));
    sell(world, "defaultMemoryRequestPercent: 10");
    world_restart(world);
    assert_string_equal(ask(world, "c", PLAIN(300Mi)), "a-0");
    assert_int_equal(portion_of(world, "c")->memory_request_mib, 300);
    assert_true(portion_of(world, "c")->spills);
    assert_string_equal(ask(world, "c", PLAIN(8Gi)), "a-0");
    assert_int_equal(portion_of(world, "c")->memory_request_mib, 4096);

    assert_string_equal(ask(world, "tiny", PLAIN(8Gi)), "a-0");
    assert_int_equal(portion_of(world, "tiny")->memory_request_mib, 8192);
    assert_false(portion_of(world, "tiny")->spills);
    assert_true(text_starts_with(ask(world, "c", ELASTIC(8Gi, 8Gi)), "WaitingForPods"));
}

TEST(a_claim_from_before_the_pool_spilled_keeps_its_whole_limit)
{
    auto_world struct world *world = pool_of(1, "");

    ask_with_pod(world, "old", ELASTIC(1Gi, 20Gi));
    sell(world, SOLD);
    assert_string_equal(ask(world, "old", ELASTIC(1Gi, 24Gi)), "a-0");
    assert_int_equal(host_of(world)->cards.items->booked.firm_mib, 24576);
}

TEST(a_shrunk_request_stays_booked_until_the_agent_confirms)
{
    auto_world struct world *world = pool_of(1, SOLD);

    ask_with_pod(world, "c", ELASTIC(24Gi, 28Gi));
    ask(world, "c", ELASTIC(4Gi, 28Gi));
    assert_true(text_starts_with(ask(world, "next", PLAIN(16Gi)), FULL));
    world_restart(world);
    assert_true(text_starts_with(world_outcome_of_claim(world, "next"), FULL));
    confirm_shrinks(world);
    assert_string_equal(world_outcome_of_claim(world, "next"), "a-0");
}

static const struct growth {
    const char *amounts, *outcome;
} growths[] = {
    {ELASTIC(16Gi, 20Gi), "a-0"},
    {ELASTIC(17Gi, 20Gi),
     FULL "20480 MiB; its card has room for a request of 16384 MiB, not 17408"},
    {ELASTIC(4Gi, 33Gi),
     FULL "33792 MiB; its card has room for a limit of 32768 MiB at the pool's memoryPercent"},
    {ELASTIC(4Gi, 49Gi),
     NEVER "50176 MiB; its card has room for a limit of 32768 MiB at the pool's memoryPercent"},
    {ELASTIC(4Gi, 25Gi), FULL "25600 MiB; the limits on its node would exceed the cards by 9216 "
                              "MiB more, and hostMemory has room for 8192 MiB"},
};

TEST(a_growth_names_what_it_lacks)
{
    for (size_t i = 0; i < ARRAY_SIZE(growths); i++) {
        auto_world struct world *world = pool_of(1, "memoryPercent: 150, hostMemory: 8Gi");

        ask(world, "neighbour", PLAIN(16Gi));
        ask_with_pod(world, "c", ELASTIC(4Gi, 8Gi));
        assert_string_equal(ask(world, "c", growths[i].amounts), growths[i].outcome);
    }
}

TEST(a_growth_preempts_for_its_request_and_for_host_memory)
{
    auto_world struct world *world = pool_of(2, "memoryPercent: 150, hostMemory: 8Gi");

    ask_with_pod(world, "far", ELASTIC(32Gi, 38Gi));
    ask_with_pod(world, "near", PLAIN(8Gi));
    ask_with_pod(world, "c", ELASTIC(4Gi, 26Gi) HIGH);
    assert_string_equal(ask(world, "c", ELASTIC(25Gi, 26Gi) HIGH), "a-1");
    assert_null(world_find_pod(world, "near"));
    assert_non_null(world_find_pod(world, "far"));
    assert_string_equal(ask(world, "c", ELASTIC(25Gi, 36Gi) HIGH), "a-1");
    assert_null(world_find_pod(world, "far"));
}

TEST(quotas_count_limits)
{
    auto_world struct world *world = pool_of(1, SOLD);

    world_put(world, "GPUQuota", "q", "spec: {max: {memory: 10Gi}}");
    assert_true(text_starts_with(ask(world, "c", ELASTIC(1Gi, 11Gi)), "ExceedsQuota"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rule_of_overselling_holds),
        cmocka_unit_test(requests_resolve_on_the_terms_of_the_pool),
        cmocka_unit_test(a_claim_keeps_the_floor_that_it_bound_with_until_its_limit_changes),
        cmocka_unit_test(an_elastic_claim_waits_for_a_driver_that_can_spill),
        cmocka_unit_test(what_the_agent_holds_in_host_ram_counts_only_against_more_excess),
        cmocka_unit_test(the_head_of_the_queue_holds_host_memory),
        cmocka_unit_test(the_budget_follows_the_pool_and_the_node_and_outlasts_the_pool),
        cmocka_unit_test(an_edit_of_the_pool_changes_no_bound_claim_and_totals_stay_true),
        cmocka_unit_test(a_default_request_follows_edits_live_at_the_percent_that_it_bound_with),
        cmocka_unit_test(a_claim_from_before_the_pool_spilled_keeps_its_whole_limit),
        cmocka_unit_test(a_shrunk_request_stays_booked_until_the_agent_confirms),
        cmocka_unit_test(a_growth_names_what_it_lacks),
        cmocka_unit_test(a_growth_preempts_for_its_request_and_for_host_memory),
        cmocka_unit_test(quotas_count_limits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
