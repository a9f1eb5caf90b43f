#include "controller/core/world_testing.h"

#define SHARE(percent) "{limits: {memory: " #percent "%}}"
#define SHARE_OF(percent, card) "{limits: {memory: " #percent "%}, selector: {uuids: [" card "]}}"

static const char *place(struct world *world, const char *spec)
{
    auto_free char *name = xasprintf("c%zu", map_count(&world->cluster.claims));

    world_claim(world, name, spec);
    return world_outcome_of_claim(world, name);
}

/* Claims that only wait, which makes them part of the mix. */
static void make_common(struct world *world, const char *amounts)
{
    auto_free char *spec = xasprintf("{%s, gang: {name: never, size: 100}}", amounts);

    for (int i = 0; i < 20; i++)
        assert_contains(place(world, spec), "WaitingForGang");
}

TEST(a_gap_is_kept_for_the_size_that_is_common)
{
    for (int halves = 0; halves <= 1; halves++) {
        auto_world struct world *world = world_new();

        world_add_node(world, "a", 2, 100);
        place(world, SHARE_OF(50, "a-0"));
        place(world, SHARE_OF(25, "a-1"));
        make_common(world, halves ? "limits: {memory: 50%}" : "limits: {memory: 75%}");
        assert_string_equal(place(world, SHARE(20)), halves ? "a-1" : "a-0");
    }
}

TEST(a_slice_opens_no_card_while_one_in_use_has_room)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "a", 2, 100);
    world_add_node(world, "b", 2, 100);
    for (int i = 0; i < 3; i++)
        assert_string_equal(place(world, SHARE(30)), "a-0");
    assert_string_equal(place(world, SHARE(30)), "a-1");
}

TEST(a_model_that_others_insist_on_is_left_to_them)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "scarce", 1, 16);
    world_add_node(world, "plain", 1, 80);
    make_common(world, "selector: {models: [M16]}");
    assert_string_equal(place(world, "{}"), "plain-0");
}

TEST(a_pod_that_needs_much_cpu_strands_no_card)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "a", 3, 16);
    world_add_node(world, "b", 3, 16);
    world_edit(world, "Node", "b", "status: {allocatable: {cpu: '64'}}");
    world_pod(world, "first", "{}", "nodeSelector: {host: a}, resources: {requests: {cpu: '2'}}");
    world_settle(world);
    make_common(world, "count: 1");

    world_pod(world, "heavy", "{}", "resources: {requests: {cpu: '6'}}");
    assert_string_equal(world_outcome_of_pod(world, "heavy"), "b-0");
}

TEST(a_node_that_is_ruled_out_hides_no_other)
{
    auto_world struct world *world = world_new();

    for (int i = 0; i < 200; i++) {
        auto_free char *name = xasprintf("n%d", i);
        world_add_node(world, name, 1, 16 + i);
    }
    world_edit(world, "Node", "n0", "spec: {unschedulable: true}");
    assert_string_equal(place(world, "{}"), "n1-0");
    assert_string_equal(place(world, "{selector: {uuids: [n199-0, n150-0]}}"), "n150-0");
}

/* Node a has NVLink between 0 and 2, and between 1 and 3. Node b has only PCIe. */
static struct world *linked_world(void)
{
    struct world *world = world_new();

    world_add_node(world, "b", 0, 0);
    world_edit(world, "GPUNode", "b",
               "status: {gpus: [{uuid: b-0, memoryMiB: 2000, links: X PHB}, "
               "{uuid: b-1, memoryMiB: 2000, links: PHB X}]}");
    world_add_node(world, "a", 0, 0);
    world_edit(world, "GPUNode", "a",
               "status: {gpus: [{uuid: a-0, memoryMiB: 1000, links: X SYS NV4 SYS}, "
               "{uuid: a-1, memoryMiB: 1000, links: SYS X SYS NV4}, "
               "{uuid: a-2, memoryMiB: 1000, links: NV4 SYS X SYS}, "
               "{uuid: a-3, memoryMiB: 1000, links: SYS NV4 SYS X}]}");
    return world;
}

TEST(several_cards_are_the_fastest_set_of_any_node)
{
    auto_world struct world *world = linked_world();

    place(world, "{selector: {uuids: [a-2]}}");
    assert_string_equal(place(world, "{count: 2}"), "a-1 a-3");
}

TEST(a_link_counts_by_its_speed_and_only_between_cards_that_the_claim_can_have)
{
    auto_world struct world *world = linked_world();

    world_add_node(world, "c", 0, 0);
    world_edit(world, "GPUNode", "c",
               "status: {gpus: [{uuid: s-0, model: S, memoryMiB: 500, links: X SYS SYS SYS}, "
               "{uuid: s-1, model: S, memoryMiB: 500, links: SYS X SYS SYS}, "
               "{uuid: l-2, model: L, memoryMiB: 4000, links: SYS SYS X NV18}, "
               "{uuid: l-3, model: L, memoryMiB: 4000, links: SYS SYS NV18 X}]}");
    assert_string_equal(place(world, "{count: 2, selector: {excludeUuids: [l-2]}}"), "a-0 a-2");
    assert_string_equal(place(world, "{count: 2}"), "l-2 l-3");
}

TEST(single_cards_break_up_as_few_links_as_they_can)
{
    auto_world struct world *world = linked_world();

    assert_string_equal(place(world, "{}"), "b-0");
    assert_string_equal(place(world, "{}"), "b-1");
    assert_string_equal(place(world, SHARE(60)), "a-0");
    assert_string_equal(place(world, SHARE(60)), "a-2");
}

TEST(a_required_topology_waits_where_a_preferred_one_settles)
{
    auto_world struct world *world = linked_world();

    place(world, "{count: 2, selector: {uuids: [b-0, b-1]}}");
    place(world, "{selector: {uuids: [a-0]}}");
    place(world, "{selector: {uuids: [a-1]}}");
    assert_string_equal(place(world, "{count: 2}"), "a-2 a-3");
    world_delete(world, "GPUClaim", "c3");

    world_claim(world, "linked", "{count: 2, topology: Required}");
    assert_contains(world_outcome_of_claim(world, "linked"), "WaitingForCapacity");
    assert_contains(world_outcome_of_claim(world, "linked"), "on their fastest kind of link");
    world_delete(world, "GPUClaim", "c2");
    assert_string_equal(world_outcome_of_claim(world, "linked"), "a-1 a-3");

    world_claim(world, "never", "{count: 3, topology: Required}");
    assert_contains(world_outcome_of_claim(world, "never"), "NoMatchingGPU");
}

TEST(a_required_topology_preempts_on_one_link_only)
{
    auto_world struct world *world = linked_world();

    world_put(world, "PriorityClass", "high", "value: 1");
    world_delete(world, "Node", "b");
    for (int i = 0; i < 4; i++) {
        auto_free char *name = xasprintf("p%d", i);
        auto_free char *spec = xasprintf("{selector: {uuids: [a-%d]}}", i);

        world->now_ms++;
        world_pod(world, name, spec, "");
        world_settle(world);
    }
    assert_string_equal(place(world, "{count: 2, topology: Required, priorityClassName: high}"),
                        "a-1 a-3");
    assert_int_equal(world->evictions, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gap_is_kept_for_the_size_that_is_common),
        cmocka_unit_test(a_slice_opens_no_card_while_one_in_use_has_room),
        cmocka_unit_test(a_model_that_others_insist_on_is_left_to_them),
        cmocka_unit_test(a_pod_that_needs_much_cpu_strands_no_card),
        cmocka_unit_test(a_node_that_is_ruled_out_hides_no_other),
        cmocka_unit_test(several_cards_are_the_fastest_set_of_any_node),
        cmocka_unit_test(a_link_counts_by_its_speed_and_only_between_cards_that_the_claim_can_have),
        cmocka_unit_test(single_cards_break_up_as_few_links_as_they_can),
        cmocka_unit_test(a_required_topology_waits_where_a_preferred_one_settles),
        cmocka_unit_test(a_required_topology_preempts_on_one_link_only),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
