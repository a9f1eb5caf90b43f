/* Which cards a remote claim gets, and what keeps it waiting. */

#include "controller/core/books.h"
#include "controller/core/legs.h"
#include "controller/core/world_testing.h"

#define REMOTE(fields) "{locality: Remote, " fields "}"
#define ANY(fields) "{locality: Any, " fields "}"
#define MIXED "selector: {mixedModels: true}"
#define ON_CPU "nodeSelector: {host: cpu}"

/* a has 4 cards of 16 GiB, b 2 and c 3 of the same model, and d 2 of 32 GiB. */
static struct world *four_nodes(void)
{
    struct world *world = world_new();

    world_add_node(world, "a", 4, 16);
    world_add_node(world, "b", 2, 16);
    world_add_node(world, "c", 3, 16);
    world_add_node(world, "d", 2, 32);
    world_add_cpu_node(world, "cpu");
    world_put(world, "PriorityClass", "high", "value: 10");
    return world;
}

static struct world *two_nodes(void)
{
    struct world *world = world_new();

    world_add_node(world, "a", 2, 16);
    world_add_node(world, "b", 1, 16);
    world_add_cpu_node(world, "cpu");
    world_put(world, "PriorityClass", "high", "value: 10");
    return world;
}

static void put_in_zone(struct world *world, const char *node, const char *zone)
{
    world_edit(world, "Node", node, "metadata: {labels: {topology.kubernetes.io/zone: %s}}", zone);
}

static size_t count_stored(const struct world *world, const char *node)
{
    const struct host *host = map_get(&world->cluster.hosts, node);

    return host->gpunode->assignments.count;
}

TEST(a_claim_takes_the_fewest_nodes)
{
    static const struct {
        const char *name, *spec, *outcome;
    } cases[] = {
        {"one node if one will do", REMOTE("count: 4"), "remote: a-0 a-1 a-2 a-3"},
        {"else the largest, and then the one that fits best", REMOTE("count: 6"),
         "remote: a-0 a-1 a-2 a-3 b-0 b-1"},
        {"all of one model", REMOTE("count: 9"), "remote: a-0 a-1 a-2 a-3 c-0 c-1 c-2 b-0 b-1"},
        {"models are not mixed unasked", REMOTE("count: 10"),
         "NoMatchingGPU: needs 10 whole GPUs; of 11 GPUs 11 are usable, but too few of one model"},
        {"but on request", REMOTE("count: 11, " MIXED), "remote: a-0 a-1 a-2 a-3 c-0 c-1 c-2"},
        {"the selector holds", REMOTE("count: 3, selector: {models: [M32]}"),
         "9 are another model"},
        {"a required topology keeps to one node", REMOTE("count: 5, topology: Required"),
         "NoMatchingGPU"},
        {"Any is local if all of it fits", ANY("count: 4"), "a-0 a-1 a-2 a-3"},
        {"and else remote", ANY("count: 5"), "remote: a-0 a-1 a-2 a-3 "},
        {"Local never is", "{count: 5}", "NoMatchingGPU"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_world struct world *world = four_nodes();

        world_claim(world, "x", cases[i].spec);
        const char *outcome = world_outcome_of_claim(world, "x");
        assert_contains(outcome, cases[i].outcome);
        assert_row(cases[i].name, text_starts_with(outcome, "remote") ==
                                      text_starts_with(cases[i].outcome, "remote"));
    }
}

TEST(the_nearest_zone_comes_before_the_fewest_nodes)
{
    auto_world struct world *world = four_nodes();

    put_in_zone(world, "a", "far");
    put_in_zone(world, "d", "far");
    put_in_zone(world, "b", "near");
    put_in_zone(world, "c", "near");
    put_in_zone(world, "cpu", "near");
    world_pod(world, "near", REMOTE("count: 4, limits: {memory: 10Gi}"), ON_CPU);
    assert_contains(world_outcome_of_pod(world, "near"), "remote: c-0 c-1 c-2 b-");
    world_pod(world, "far", REMOTE("count: 3, limits: {memory: 10Gi}"), ON_CPU);
    assert_contains(world_outcome_of_pod(world, "far"), "remote: a-0 a-1 a-2");
    world_pod(world, "both", REMOTE("count: 2, limits: {memory: 10Gi}, selector: {models: [M16]}"),
              ON_CPU);
    assert_contains(world_outcome_of_pod(world, "both"), "a-3");
    assert_contains(world_outcome_of_pod(world, "both"), "b-");

    /* A pod that may run anywhere is kept in the zone of its servers. */
    world_pod(world, "free", REMOTE("selector: {models: [M32]}"), "");
    assert_string_equal(world_outcome_of_pod(world, "free"), "remote: d-0");
    assert_string_equal(world_find_pod(world, "free")->node, "d");
}

TEST(any_follows_its_first_pod)
{
    auto_world struct world *world = two_nodes();

    world_claim(world, "x", ANY("count: 2"));
    assert_string_equal(world_outcome_of_claim(world, "x"), "a-0 a-1");
    world_pod(world, "far", "x", ON_CPU);
    assert_string_equal(world_outcome_of_pod(world, "far"), "remote: a-0 a-1");
    world_pod(world, "second", "x", "");
    assert_string_equal(world_outcome_of_pod(world, "second"), "remote: a-0 a-1");
    world_delete(world, "Pod", "far");
    world_delete(world, "Pod", "second");
    world_settle(world);
    world_claim(world, "x", ANY("count: 1"));
    world_pod(world, "near", "x", "");
    assert_null(strstr(world_outcome_of_pod(world, "near"), "remote"));
    assert_non_null(world_find_pod(world, "near")->node);
}

TEST(what_forbids_remote_use_is_named)
{
    auto_world struct world *world = two_nodes();

    world_pod(world, "nowhere", REMOTE(""), "nodeSelector: {host: none}");
    assert_contains(world_outcome_of_pod(world, "nowhere"),
                    "NoMatchingNode: no node can run the pod itself: 3 are");
    world_claim(world, "kept", REMOTE("limits: {memory: 1Gi}"));
    assert_contains(world_outcome_of_claim(world, "kept"), "remote: ");

    world_put(world, "GPUPool", "default", "spec: {remote: Deny}");
    world_claim(world, "denied", REMOTE("limits: {memory: 1Gi}"));
    assert_string_equal(
        world_outcome_of_claim(world, "denied"),
        "NoMatchingGPU: needs 1 x 1024 MiB; of 3 GPUs 3 are in a pool that denies remote use");
    assert_contains(world_outcome_of_claim(world, "kept"), "remote: ");
    world_put(world, "GPUPool", "default", "spec: {remote: Allow}");
    assert_contains(world_outcome_of_claim(world, "denied"), "remote: ");

    world->cluster.runs_no_servers = true;
    world_claim(world, "off", REMOTE(""));
    assert_contains(world_outcome_of_claim(world, "off"), "see remote.enabled");
}

TEST(a_quota_counts_all_legs_as_one_claim)
{
    auto_world struct world *world = two_nodes();

    world_put(world, "GPUQuota", "q", "spec: {max: {memory: 10Gi, claims: 2}}");
    world_claim(world, "large", REMOTE("count: 3, limits: {memory: 4Gi}"));
    assert_string_equal(world_outcome_of_claim(world, "large"),
                        "ExceedsQuota: needs 3 x 4096 MiB; GPUQuota q has max.memory 10240 MiB, "
                        "and this counts for 12288 MiB");
    world_claim(world, "first", REMOTE("count: 3, limits: {memory: 2Gi}"));
    assert_string_equal(world_outcome_of_claim(world, "first"), "remote: a-0 a-1 b-0");
    const struct tenant *tenant = map_get(&world->cluster.tenants, "ns");
    assert_int_equal(tenant->accounts.items->used.memory_mib, 6144);
    assert_int_equal(tenant->accounts.items->used.claims, 1);

    world_claim(world, "second", REMOTE("count: 3, limits: {memory: 2Gi}"));
    assert_contains(world_outcome_of_claim(world, "second"), "WaitingForQuota");
    world_delete(world, "GPUClaim", "first");
    assert_string_equal(world_outcome_of_claim(world, "second"), "remote: a-0 a-1 b-0");

    world_pod(world, "p", "second", ON_CPU);
    world_settle(world);
    world_edit(world, "GPUClaim", "second", "spec: {limits: {memory: 4Gi}}");
    assert_contains(world_outcome_of_claim(world, "second"),
                    "ExceedsQuota: needs 3 x 4096 MiB; GPUQuota q has max.memory 10240 MiB, and "
                    "this counts for 12288 MiB");
}

TEST(a_grant_that_a_crash_cuts_short_is_never_published_and_is_rolled_back)
{
    static const char *const unwritable[] = {"a", "b"};

    for (size_t i = 0; i < ARRAY_SIZE(unwritable); i++) {
        auto_world struct world *world = two_nodes();

        world->unwritable = unwritable[i];
        world_pod(world, "p", REMOTE("count: 3"), ON_CPU);
        world_settle(world);
        assert_int_equal(count_stored(world, "a") + count_stored(world, "b"), 1);
        assert_int_equal(map_count(&world->cluster.pods), 1);
        assert_int_equal(map_count(&world->cluster.handles), 0);

        world->unwritable = NULL;
        world_edit_card(world, unwritable[i], 0, "problem: sick");
        world_restart(world);
        assert_contains(world_outcome_of_pod(world, "p"), "WaitingForCapacity");
        assert_int_equal(count_stored(world, "a") + count_stored(world, "b"), 0);
        world_edit_card(world, unwritable[i], 0, "problem: null");
        assert_string_equal(world_outcome_of_pod(world, "p"), "remote: a-0 a-1 b-0");
        assert_string_equal(world_find_pod(world, "p")->node, "cpu");
    }
}

TEST(a_remote_claim_is_preempted_whole_and_its_client_is_evicted)
{
    auto_world struct world *world = two_nodes();

    world_pod(world, "low", REMOTE("count: 3"), ON_CPU);
    world_settle(world);
    world_claim(world, "high", "{priorityClassName: high, selector: {uuids: [b-0]}}");
    assert_string_equal(world_outcome_of_claim(world, "high"), "b-0");
    assert_string_equal(world_outcome_of_pod(world, "low"), "gone");
    assert_int_equal(count_stored(world, "a"), 0);
    assert_int_equal(map_count(&world->cluster.pods), 0);
    assert_contains(buffer_text(&world->events), "preempting 1 claim to make room");
}

TEST(a_remote_claim_preempts_on_several_nodes_and_keeps_its_reservation)
{
    auto_world struct world *world = two_nodes();

    world_pod(world, "on-a", "{selector: {uuids: [a-0]}}", "");
    world_pod(world, "on-b", "{selector: {uuids: [b-0]}}", "");
    world_settle(world);
    world->evictions_refused = true;
    world_pod(world, "high", REMOTE("count: 3, priorityClassName: high"), ON_CPU);
    assert_contains(world_outcome_of_pod(world, "high"), "WaitingForPreemption");
    assert_int_equal(map_count(&world->cluster.pods), 3); /* no server yet */
    world_claim(world, "late", "{}");
    world_restart(world);
    assert_contains(world_outcome_of_claim(world, "late"), "WaitingForCapacity");

    world->evictions_refused = false;
    assert_string_equal(world_outcome_of_pod(world, "high"), "remote: a-1 a-0 b-0");
    assert_int_equal(world->evictions, 2);
}

TEST(a_victim_whose_release_is_lost_does_not_come_back_above_its_quota)
{
    auto_world struct world *world = two_nodes();

    world_put(world, "GPUQuota", "q", "spec: {max: {memory: 4Gi}}");
    world_claim(world, "low", REMOTE("limits: {memory: 4Gi}, selector: {uuids: [a-0]}"));
    world_pod(world, "p", "low", ON_CPU);
    world_settle(world);
    world->evictions_refused = true;
    world_claim(world, "high",
                "{priorityClassName: high, limits: {memory: 4Gi}, selector: {uuids: [b-0]}}");
    world_settle(world);
    world->evictions_refused = false;
    world->unwritable = "a";
    assert_contains(world_outcome_of_claim(world, "high"), "WaitingFor");

    world->unwritable = NULL;
    world_restart(world);
    assert_string_equal(world_outcome_of_claim(world, "high"), "b-0");
    assert_contains(world_outcome_of_claim(world, "low"), "WaitingForQuota");
}

TEST(room_is_held_for_a_remote_claim_at_the_head_of_the_queue)
{
    auto_world struct world *world = two_nodes();

    world_claim(world, "blocker", "{selector: {uuids: [b-0]}}");
    world_claim(world, "large", REMOTE("count: 3"));
    world_claim(world, "small", "{limits: {memory: 1Gi}}");
    assert_contains(world_outcome_of_claim(world, "large"), "1 is taken whole, 2 are usable");
    assert_contains(world_outcome_of_claim(world, "small"), "held for a claim ahead of it");
    world_delete(world, "GPUClaim", "blocker");
    assert_string_equal(world_outcome_of_claim(world, "large"), "remote: a-0 a-1 b-0");
}

TEST(a_higher_count_adds_cards_behind_those_in_use)
{
    auto_world struct world *world = two_nodes();

    world_claim(world, "x", REMOTE("count: 1, selector: {excludeUuids: [none]}"));
    world_pod(world, "p", "x", ON_CPU);
    assert_string_equal(world_outcome_of_pod(world, "p"), "remote: b-0");
    world_edit(world, "GPUClaim", "x", "spec: {count: 2}");
    assert_string_equal(world_outcome_of_claim(world, "x"), "remote: b-0 a-0");
    world_edit(world, "GPUClaim", "x", "spec: {count: 4}");
    assert_contains(world_outcome_of_claim(world, "x"),
                    "needs 2 whole GPUs; of 3 GPUs 2 are its own already");

    world_pod(world, "low", "{priorityClassName: low}", "");
    world_put(world, "PriorityClass", "low", "value: -1");
    assert_string_equal(world_outcome_of_pod(world, "low"), "a-1");
    world_edit(world, "GPUClaim", "x", "spec: {count: 3}");
    assert_string_equal(world_outcome_of_claim(world, "x"), "remote: b-0 a-0 a-1");
    assert_string_equal(world_outcome_of_pod(world, "low"), "gone");
    assert_int_equal(world->evictions, 1);

    world_edit(world, "GPUClaim", "x", "spec: {count: 2}");
    assert_contains(world_outcome_of_claim(world, "x"),
                    "WaitingForPods: new processes see the lower count");
    world_delete(world, "Pod", "p");
    assert_string_equal(world_outcome_of_claim(world, "x"), "remote: a-0 a-1");
}

static int64_t booked_mib(struct world *world, const char *node)
{
    world_settle(world);
    return ((const struct host *)map_get(&world->cluster.hosts, node))
        ->cards.items->booked.memory_mib;
}

TEST(amounts_change_on_all_legs_or_on_none)
{
    auto_world struct world *world = two_nodes();

    world_claim(world, "x", REMOTE("count: 3, limits: {memory: 4Gi}"));
    world_pod(world, "p", "x", ON_CPU);
    world_claim(world, "neighbour", "{limits: {memory: 8Gi}, selector: {uuids: [b-0]}}");
    world_settle(world);
    world_edit(world, "GPUClaim", "x", "spec: {limits: {memory: 10Gi}}");
    assert_contains(world_outcome_of_claim(world, "x"), "its card has room for 8192 MiB");
    assert_int_equal(booked_mib(world, "a"), 4096);
    world_delete(world, "GPUClaim", "neighbour");
    assert_int_equal(booked_mib(world, "a"), 10240);
    assert_int_equal(booked_mib(world, "b"), 10240);

    /* Each agent gives back its own part of a shrink, under the name of its slice. */
    world_edit(world, "GPUClaim", "x", "spec: {limits: {memory: 1Gi}}");
    assert_int_equal(booked_mib(world, "b"), 10240);
    const struct host *b = map_get(&world->cluster.hosts, "b");
    char slice[UID_SIZE];
    assignment_slice(b->gpunode->assignments.items, slice);
    world_edit(world, "GPUNode", "a", "status: {observedGeneration: 99}");
    world_edit(world, "GPUNode", "b", "status: {observedGeneration: 99, overLimit: [%s]}", slice);
    assert_int_equal(booked_mib(world, "a"), 1024);
    assert_int_equal(booked_mib(world, "b"), 10240);
    world_edit(world, "GPUNode", "b", "status: {overLimit: []}");
    assert_int_equal(booked_mib(world, "b"), 1024);
}

TEST(a_quota_gets_back_only_what_is_written)
{
    auto_world struct world *world = two_nodes();

    world_put(world, "GPUQuota", "q", "spec: {max: {memory: 12Gi}}");
    world_claim(world, "x", REMOTE("count: 3, limits: {memory: 4Gi}"));
    world_claim(world, "heir", "{limits: {memory: 9Gi}, selector: {uuids: [a-0]}}");
    world_settle(world);

    /* The shrink reaches one ledger, and is taken back before the next controller starts. */
    world->unwritable = "b";
    world_edit(world, "GPUClaim", "x", "spec: {limits: {memory: 1Gi}}");
    assert_contains(world_outcome_of_claim(world, "heir"), "with 6144 MiB in use");
    world->unwritable = NULL;
    world_edit(world, "GPUClaim", "x", "spec: {limits: {memory: 4Gi}}");
    world_restart(world);
    assert_contains(world_outcome_of_claim(world, "heir"), "with 12288 MiB in use");

    world_edit(world, "GPUClaim", "x", "spec: {limits: {memory: 1Gi}}");
    assert_string_equal(world_outcome_of_claim(world, "heir"), "a-0");
}

static int64_t stored_mib(const struct world *world, const char *node)
{
    const struct host *host = map_get(&world->cluster.hosts, node);
    int64_t mib = 0;

    vec_foreach(part, &host->gpunode->assignments)
        vec_foreach(allocation, &part->allocations)
            mib += allocation->portion.memory_limit_mib;
    return mib;
}

static void even_out_legs(const char *large, const char *small, bool in_use)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "a", 2, 16);
    world_add_node(world, "b", 2, 16);
    world_add_cpu_node(world, "cpu");
    world_claim(world, "x", REMOTE("count: 4, limits: {memory: 2Gi}"));
    if (in_use)
        world_pod(world, "p", "x", ON_CPU);
    world_settle(world);

    /* A crash leaves 2 x 4Gi on one node, and 2 x 2Gi on the other. */
    world->unwritable = small;
    world_edit(world, "GPUClaim", "x", "spec: {limits: {memory: 4Gi}}");
    world_settle(world);
    world_put(world, "GPUQuota", "q", "spec: {max: {memory: 12Gi}}");
    world_edit(world, "GPUClaim", "x", "spec: {limits: {memory: 3Gi}}");
    world->unwritable = large;
    world_restart(world);
    world_settle(world);
    assert_int_equal(stored_mib(world, large), 8192);
    assert_int_equal(stored_mib(world, small), 4096);

    world->unwritable = NULL;
    world_restart(world);
    world_settle(world);
    assert_int_equal(stored_mib(world, large), 6144);
    assert_int_equal(stored_mib(world, small), in_use ? 4096 : 6144);
    world_edit(world, "GPUNode", large, "status: {observedGeneration: 99}");
    world_settle(world);
    assert_int_equal(stored_mib(world, small), 6144);
}

TEST(a_leg_grows_into_its_quota_only_once_the_shrink_of_another_is_written)
{
    for (int in_use = 0; in_use < 2; in_use++) {
        even_out_legs("a", "b", in_use);
        even_out_legs("b", "a", in_use);
    }
}

TEST(a_drained_card_evicts_the_client_and_the_claim_moves)
{
    auto_world struct world *world = two_nodes();

    world_claim(world, "x", REMOTE("count: 3"));
    world_pod(world, "p", "x", ON_CPU);
    world_settle(world);
    world_add_node(world, "c", 1, 16);
    world_put(world, "GPUPool", "default", "spec: {overrides: [{node: b, state: Draining}]}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "gone");
    assert_string_equal(world_outcome_of_claim(world, "x"), "remote: a-0 a-1 c-0");
    assert_int_equal(count_stored(world, "b"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_claim_takes_the_fewest_nodes),
        cmocka_unit_test(the_nearest_zone_comes_before_the_fewest_nodes),
        cmocka_unit_test(any_follows_its_first_pod),
        cmocka_unit_test(what_forbids_remote_use_is_named),
        cmocka_unit_test(a_quota_counts_all_legs_as_one_claim),
        cmocka_unit_test(a_grant_that_a_crash_cuts_short_is_never_published_and_is_rolled_back),
        cmocka_unit_test(a_remote_claim_is_preempted_whole_and_its_client_is_evicted),
        cmocka_unit_test(a_remote_claim_preempts_on_several_nodes_and_keeps_its_reservation),
        cmocka_unit_test(a_victim_whose_release_is_lost_does_not_come_back_above_its_quota),
        cmocka_unit_test(room_is_held_for_a_remote_claim_at_the_head_of_the_queue),
        cmocka_unit_test(a_higher_count_adds_cards_behind_those_in_use),
        cmocka_unit_test(amounts_change_on_all_legs_or_on_none),
        cmocka_unit_test(a_quota_gets_back_only_what_is_written),
        cmocka_unit_test(a_leg_grows_into_its_quota_only_once_the_shrink_of_another_is_written),
        cmocka_unit_test(a_drained_card_evicts_the_client_and_the_claim_moves),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
