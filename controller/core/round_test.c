#include "controller/core/books.h"
#include "controller/core/round.h"
#include "controller/core/step.h"
#include "controller/core/world_testing.h"

#define GIB(amount) "{limits: {memory: " #amount "Gi}}"

static struct world *one_card(void)
{
    struct world *world = world_new();

    world_add_node(world, "a", 1, 16);
    return world;
}

static struct host *host(const struct world *world, const char *name)
{
    return map_get(&world->cluster.hosts, name);
}

static int64_t booked_mib(struct world *world, const char *name)
{
    world_settle(world);
    return host(world, name)->cards.items->booked.memory_mib;
}

static const struct handle *handle_of(const struct world *world, const char *pod)
{
    return cluster_handle_of(&world->cluster, world_find_pod(world, pod));
}

TEST(the_oldest_is_served_first_and_a_misfit_blocks_nobody)
{
    auto_world struct world *world = one_card();

    world_claim(world, "holder", GIB(10));
    world_claim(world, "misfit", GIB(17));
    world_claim(world, "small", GIB(1));
    world_claim(world, "z-older", GIB(9));
    world_pod(world, "newer", GIB(9), "");
    assert_string_equal(world_outcome_of_claim(world, "small"), "a-0");
    world_delete(world, "GPUClaim", "holder");
    assert_string_equal(world_outcome_of_claim(world, "z-older"), "a-0");
    world->now_ms += 5000; /* for its figures */
    assert_contains(world_outcome_of_pod(world, "newer"), "largest gap 6144 MiB");
}

TEST(the_figures_of_a_wait_follow_the_pool)
{
    auto_world struct world *world = one_card();

    world_claim(world, "holder", GIB(10));
    world_claim(world, "waiter", GIB(9));
    world_settle(world);
    world_put(world, "PriorityClass", "high", "value: 1, preemptionPolicy: Never");
    world_settle(world);
    world_claim(world, "filler", "{limits: {memory: 5Gi}, priorityClassName: high}");
    world_settle(world);
    world->now_ms += 5000;
    assert_contains(world_outcome_of_claim(world, "waiter"), "largest gap 1024 MiB");
    assert_int_equal(round_run(&world->cluster, world->now_ms), 0);
}

TEST(nothing_is_published_before_it_is_committed)
{
    auto_world struct world *world = one_card();

    world->writes_fail = true;
    world_pod(world, "p", GIB(1), "");
    world_settle(world);
    assert_null(handle_of(world, "p"));
    assert_string_equal(host(world, "a")->write_error, "refused");

    world->writes_fail = false;
    cluster_touch_host(&world->cluster, "a");
    world_settle(world);
    assert_string_equal(handle_of(world, "p")->node, "a");
}

TEST(a_write_by_another_wins_over_what_we_have_only_decided)
{
    auto_world struct world *world = one_card();

    world->writes_fail = true;
    world_claim(world, "ours", GIB(10));
    world_claim(world, "theirs", GIB(10));
    assert_string_equal(world_outcome_of_claim(world, "ours"), "a-0");
    world_edit(world, "GPUNode", "a",
               "spec: {assignments: [{claimUID: %s, namespace: ns, claim: theirs, grant: x, gpus: "
               "[{uuid: a-0, memoryRequestMiB: 10240, memoryLimitMiB: 10240}]}]}",
               world_find_claim(world, "theirs")->meta.uid);
    assert_contains(world_outcome_of_claim(world, "ours"), "WaitingForCapacity");
    assert_string_equal(world_outcome_of_claim(world, "theirs"), "a-0");
}

TEST(only_the_pod_that_its_own_agent_names_is_evicted)
{
    static const char accusation[] = "status: {offenders: [{podUID: '%s', message: why}]}";
    auto_world struct world *world = one_card();

    world_claim(world, "c", GIB(10));
    world_pod(world, "p", "c", "");
    world_pod(world, "q", "c", "");
    world_settle(world);
    world_add_node(world, "b", 1, 16);
    world_edit(world, "GPUNode", "b", accusation, world_find_pod(world, "q")->meta.uid);
    world_settle(world);
    world_edit(world, "GPUNode", "a", accusation, world_find_pod(world, "p")->meta.uid);

    struct step step = pod_next_step(&world->cluster, world_find_pod(world, "p"), 0);
    assert_int_equal(step.kind, STEP_EVICT);
    assert_string_equal(step.offender->message, "why");
    assert_non_null(map_get(&world->cluster.unwritten.pods, "ns/p"));
    assert_int_equal(pod_next_step(&world->cluster, world_find_pod(world, "q"), 0).kind, STEP_NONE);
}

TEST(a_deleted_claim_stays_booked_until_its_pods_end_and_its_namesake_is_another)
{
    auto_world struct world *world = one_card();

    world_claim(world, "c", GIB(10));
    world_pod(world, "p", "c", "");
    world_settle(world);
    world_delete(world, "GPUClaim", "c");
    round_run(&world->cluster, world->now_ms);
    assert_int_equal(pod_next_step(&world->cluster, world_find_pod(world, "p"), 0).kind,
                     STEP_EVICT);

    world_edit(world, "Pod", "p", "metadata: {deletionTimestamp: now}");
    world_claim(world, "c", GIB(7));
    assert_contains(world_outcome_of_claim(world, "c"), "largest gap 6144 MiB");
    world_delete(world, "Pod", "p");
    assert_int_equal(booked_mib(world, "a"), 7168);
}

TEST(a_handle_that_a_stranger_reserved_keeps_its_booking)
{
    auto_world struct world *world = one_card();

    world_pod(world, "p", GIB(1), "");
    world_settle(world);
    const char *handle = world_find_pod(world, "p")->handle;
    world_edit(world, "ResourceClaim", handle, "status: {reservedFor: [{uid: stranger}]}");
    world_edit(world, "Pod", "p", "status: {phase: Succeeded}");
    assert_int_equal(booked_mib(world, "a"), 1024);
    world_delete(world, "ResourceClaim", world_find_pod(world, "p")->handle);
    assert_int_equal(booked_mib(world, "a"), 0);
}

TEST(a_node_that_the_scheduler_refuses_is_avoided_for_a_while)
{
    auto_world struct world *world = one_card();

    world->scheduler_off = true;
    world_pod(world, "p", GIB(1), "");
    world_settle(world);
    world_edit(world, "Pod", "p",
               "status: {conditions: [{type: PodScheduled, reason: Unschedulable, message: why}]}");
    world_edit(world, "ResourceClaim", world_find_pod(world, "p")->handle, "status: null");
    assert_contains(world_outcome_of_pod(world, "p"), "refused. The scheduler said: why");
    assert_int_equal(booked_mib(world, "a"), 0);

    world->now_ms += 10000;
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
    assert_string_equal(handle_of(world, "p")->node, "a");
}

TEST(a_pod_that_stays_unbound_is_placed_again_at_the_deadline_and_no_sooner)
{
    auto_world struct world *world = one_card();

    world_add_node(world, "b", 1, 80);
    world->scheduler_off = true;
    world_pod(world, "p", GIB(1), "");
    world_settle(world);
    world->now_ms += world->cluster.bind_timeout_ms - 1;
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
    world->now_ms += 1;
    assert_string_equal(world_outcome_of_pod(world, "p"), "b-0");

    /* Once it is reserved, the scheduler may be binding it. */
    world_edit(world, "ResourceClaim", world_find_pod(world, "p")->handle,
               "status: {reservedFor: [{uid: %s}]}", world_find_pod(world, "p")->meta.uid);
    world->now_ms += 10 * world->cluster.bind_timeout_ms;
    assert_string_equal(world_outcome_of_pod(world, "p"), "b-0");
}

TEST(a_pod_keeps_its_node_while_the_scheduler_binds_those_ahead_of_it)
{
    static const struct {
        const char *rule, *bound, *outcome;
    } cases[] = {
        {"the scheduler has yet to come to it", "earlier", "a-0"},
        {"the scheduler has passed it over", "later", "b-0"},
    };
    static const char *const pods[] = {"earlier", "p", "later"};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_world struct world *world = one_card();
        int64_t half_ms = world->cluster.bind_timeout_ms / 2;

        world->scheduler_off = true;
        for (size_t j = 0; j < ARRAY_SIZE(pods); j++, world->now_ms++) {
            world_pod(world, pods[j], GIB(1), "");
            world_settle(world);
        }
        world_add_node(world, "b", 1, 80);
        world->now_ms += half_ms;
        world_edit(world, "Pod", cases[i].bound, "spec: {nodeName: a}");
        world_settle(world);

        world->now_ms += 2 * half_ms - 1;
        if (!text_equal(world_outcome_of_pod(world, "p"), cases[i].outcome))
            fail_msg("%s: it is on %s", cases[i].rule, world_outcome_of_pod(world, "p"));
        world->now_ms += 1;
        assert_string_equal(world_outcome_of_pod(world, "p"), "b-0");
    }
}

TEST(a_pod_that_another_scheduler_binds_elsewhere_gets_its_grant_there)
{
    auto_world struct world *world = one_card();

    world_add_node(world, "b", 1, 80);
    world->scheduler_off = true;
    world_pod(world, "p", GIB(1), "");
    world_settle(world);
    world_edit(world, "Pod", "p", "spec: {nodeName: b}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "b-0");
    assert_string_equal(handle_of(world, "p")->node, "b");
    assert_int_equal(booked_mib(world, "a"), 0);
}

TEST(a_claim_that_a_crash_left_on_two_nodes_keeps_the_newer)
{
    auto_world struct world *world = one_card();
    static const char *const nodes[] = {"a", "b"};

    world_add_node(world, "b", 1, 80);
    world_claim(world, "c", GIB(1));
    for (int i = 0; i < 2; i++)
        world_edit(
            world, "GPUNode", nodes[i],
            "spec: {assignments: [{claimUID: %s, namespace: ns, claim: c, grant: g%d, boundAt: "
            "'2026-01-01T00:00:0%dZ', gpus: [{uuid: %s-0, memoryRequestMiB: 1024, "
            "memoryLimitMiB: 1024}]}]}",
            world_find_claim(world, "c")->meta.uid, i, i, nodes[i]);
    assert_string_equal(world_outcome_of_claim(world, "c"), "b-0");
    assert_int_equal(booked_mib(world, "a"), 0);
}

TEST(a_lost_ledger_is_restored_before_anyone_else_is_served)
{
    auto_world struct world *world = one_card();

    world_claim(world, "older", "{count: 2}");
    world_claim(world, "c", GIB(10));
    world_pod(world, "p", "c", "");
    world_settle(world);
    world_edit(world, "GPUClaim", "c",
               "status: {allocations: [{node: a, gpu: a-0, model: M16, mode: Virtual, requests: "
               "{memory: 10Gi}, limits: {memory: 10Gi}}]}");
    world_claim(world, "older", "{}");
    world_put(world, "GPUQuota", "q", "spec: {max: {memory: 1Gi}}");

    world_add_node(world, "b", 1, 12);
    world_edit(world, "Node", "b", "spec: {taints: [{key: k, effect: NoSchedule}]}");
    world_pod(world, "elsewhere", "c",
              "nodeSelector: {host: b}, tolerations: [{operator: Exists}]");

    world_delete(world, "GPUNode", "a");
    world_restart(world);
    world_settle(world);
    world_delete(world, "GPUQuota", "q");
    world_add_node(world, "a", 1, 16);
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
    assert_contains(world_outcome_of_claim(world, "older"), "carrying slices");
}

TEST(a_shrink_is_credited_when_the_agent_confirms_it)
{
    auto_world struct world *world = one_card();

    world_claim(world, "c", GIB(10));
    world_pod(world, "p", "c", "");
    world_settle(world);
    world_put(world, "GPUQuota", "lowered", "spec: {max: {memory: 1Gi}}");
    world_claim(world, "c", GIB(4));
    assert_int_equal(booked_mib(world, "a"), 10240);

    long long generation = host(world, "a")->generation;
    world_edit(world, "GPUNode", "a", "status: {observedGeneration: %lld}", generation - 1);
    assert_int_equal(booked_mib(world, "a"), 10240);
    world_edit(world, "GPUNode", "a", "status: {observedGeneration: %lld, overLimit: [%s]}",
               generation, world_find_claim(world, "c")->meta.uid);
    assert_int_equal(booked_mib(world, "a"), 10240);
    world_edit(world, "GPUNode", "a", "status: {overLimit: []}");
    assert_int_equal(booked_mib(world, "a"), 4096);
}

TEST(a_growth_waits_at_its_old_size_and_a_change_of_mode_for_the_last_pod)
{
    auto_world struct world *world = one_card();

    world_claim(world, "c", GIB(4));
    world_claim(world, "neighbour", GIB(10));
    world_pod(world, "p", "c", "");
    world_settle(world);
    world_claim(world, "c", GIB(7));
    assert_contains(world_outcome_of_claim(world, "c"), "its card has room for 6144 MiB");
    world_delete(world, "GPUClaim", "neighbour");
    assert_int_equal(booked_mib(world, "a"), 7168);

    world_claim(world, "c", "{}");
    assert_contains(world_outcome_of_claim(world, "c"), "WaitingForPods");
    world_delete(world, "Pod", "p");
    assert_int_equal(booked_mib(world, "a"), 16384);
}

TEST(a_privileged_container_never_gets_a_slice)
{
    auto_world struct world *world = one_card();

    world_claim(world, "c", GIB(1));
    world_pod(world, "p", "c",
              "initContainers: [{name: root, securityContext: {privileged: true}, resources: "
              "{claims: [{name: gpupool}]}}]");
    assert_contains(world_outcome_of_pod(world, "p"), "container root is privileged");
    world_claim(world, "c", "{}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
}

TEST(a_surge_pod_is_told_of_max_surge)
{
    auto_world struct world *world = one_card();
    static const char *const hashes[] = {"old", "new"};

    for (int i = 0; i < 2; i++) {
        world_pod(world, hashes[i], "{}", "");
        world_edit(world, "Pod", hashes[i],
                   "metadata: {labels: {pod-template-hash: %s}, ownerReferences: [{kind: "
                   "ReplicaSet, name: web-%s, controller: true}]}",
                   hashes[i], hashes[i]);
    }
    assert_contains(world_outcome_of_pod(world, "new"), "maxSurge: 0");
}

TEST(an_inline_claim_that_loses_its_owner_is_no_longer_its_pods)
{
    auto_world struct world *world = one_card();

    world->evictions_refused = true;
    world_pod(world, "runs", GIB(10), "");
    world_pod(world, "waits", GIB(10), "");
    world_settle(world);
    auto_free char *claim = xstrdup(world_find_pod(world, "runs")->gpu_containers.items->claim);
    world_edit(world, "GPUClaim", claim, "metadata: {ownerReferences: []}");
    world_pod(world, "intruder", strchr(claim, '/') + 1, "");
    assert_contains(world_outcome_of_pod(world, "intruder"), "is held by other pods");

    world_edit(world, "GPUClaim", world_find_pod(world, "waits")->gpu_containers.items->claim,
               "metadata: {ownerReferences: []}");
    world_delete(world, "Pod", "runs");
    round_run(&world->cluster, world->now_ms);
    assert_int_equal(pod_next_step(&world->cluster, world_find_pod(world, "waits"), 0).kind,
                     STEP_CREATE_CLAIM);
}

TEST(an_idle_claim_leaves_a_sick_card_for_its_first_pod)
{
    auto_world struct world *world = one_card();

    world_claim(world, "c", GIB(1));
    world_settle(world);
    world_edit(world, "GPUNode", "a",
               "status: {gpus: [{uuid: a-0, memoryMiB: 16384, problem: lost}, {uuid: a-1, "
               "memoryMiB: 16384}]}");
    world_pod(world, "p", "c", "");
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-1");
}

TEST(a_node_whose_ledger_cannot_be_written_is_chosen_last)
{
    auto_world struct world *world = one_card();

    world_add_node(world, "b", 1, 80);
    world->writes_fail = true;
    world_claim(world, "first", GIB(1));
    world_settle(world);
    world_claim(world, "second", GIB(1));
    assert_string_equal(world_outcome_of_claim(world, "second"), "b-0");
}

TEST(a_pod_with_very_many_resources_costs_little_and_leaves_nothing)
{
    auto_world struct world *world = one_card();
    auto_buffer struct buffer names = {0};

    for (int i = 0; i < 2000; i++)
        buffer_printf(&names, "example.com/r%d: '1',", i);
    world_put(world, "Pod", "p",
              "spec: {nodeName: a, containers: [{resources: {requests: {%s cpu: '2'}}}]}",
              names.data);
    assert_in_range(host(world, "a")->requested.count, 1, RESOURCES_MAX_NAMES + 2);
    assert_int_equal(resources_get(&host(world, "a")->requested, "cpu"), 2000);
    world_delete(world, "Pod", "p");
    assert_int_equal(host(world, "a")->requested.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_pod_that_its_own_agent_names_is_evicted),
        cmocka_unit_test(the_oldest_is_served_first_and_a_misfit_blocks_nobody),
        cmocka_unit_test(the_figures_of_a_wait_follow_the_pool),
        cmocka_unit_test(nothing_is_published_before_it_is_committed),
        cmocka_unit_test(a_write_by_another_wins_over_what_we_have_only_decided),
        cmocka_unit_test(
            a_deleted_claim_stays_booked_until_its_pods_end_and_its_namesake_is_another),
        cmocka_unit_test(a_handle_that_a_stranger_reserved_keeps_its_booking),
        cmocka_unit_test(a_node_that_the_scheduler_refuses_is_avoided_for_a_while),
        cmocka_unit_test(a_pod_that_stays_unbound_is_placed_again_at_the_deadline_and_no_sooner),
        cmocka_unit_test(a_pod_keeps_its_node_while_the_scheduler_binds_those_ahead_of_it),
        cmocka_unit_test(a_pod_that_another_scheduler_binds_elsewhere_gets_its_grant_there),
        cmocka_unit_test(a_claim_that_a_crash_left_on_two_nodes_keeps_the_newer),
        cmocka_unit_test(a_lost_ledger_is_restored_before_anyone_else_is_served),
        cmocka_unit_test(a_shrink_is_credited_when_the_agent_confirms_it),
        cmocka_unit_test(a_growth_waits_at_its_old_size_and_a_change_of_mode_for_the_last_pod),
        cmocka_unit_test(a_privileged_container_never_gets_a_slice),
        cmocka_unit_test(a_surge_pod_is_told_of_max_surge),
        cmocka_unit_test(an_inline_claim_that_loses_its_owner_is_no_longer_its_pods),
        cmocka_unit_test(an_idle_claim_leaves_a_sick_card_for_its_first_pod),
        cmocka_unit_test(a_node_whose_ledger_cannot_be_written_is_chosen_last),
        cmocka_unit_test(a_pod_with_very_many_resources_costs_little_and_leaves_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
