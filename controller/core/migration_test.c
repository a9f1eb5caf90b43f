/* Overrides, changes of mode, drains and lost cards. */

#include "controller/core/books.h"
#include "controller/core/notes.h"
#include "controller/core/overrides.h"
#include "controller/core/round.h"
#include "controller/core/world_testing.h"

#define ON(card) "selector: {uuids: [" card "]}"
#define SLICE "{limits: {memory: 4Gi}}"
#define SLICE_ON(card) "{limits: {memory: 4Gi}, " ON(card) "}"
#define WHOLE_ON(card) "{" ON(card) "}"

static struct world *node_of(int cards)
{
    struct world *world = world_new();

    world_add_node(world, "a", cards, 16);
    return world;
}

static const struct host *host(const struct world *world)
{
    return map_get(&world->cluster.hosts, "a");
}

static void order(struct world *world, const char *overrides)
{
    world_put(world, "GPUPool", "default", "spec: {overrides: [%s]}", overrides);
}

static const char *notes(struct world *world)
{
    static char result[256];
    auto_buffer struct buffer text = {0};

    world_settle(world);
    notes_on_host(&world->cluster, host(world), &text);
    text_copy(result, sizeof result, text.data);
    return result;
}

/* What a claim's condition of that type would say, as "Reason: message"; or "". */
static const char *condition(struct world *world, const char *name, const char *type)
{
    static char result[256];
    auto_cleanup(conditions_done) struct conditions conditions = {0};

    world_settle(world);
    const struct claim *claim = world_find_claim(world, name);
    notes_on_claim(books_grant_of_claim(&world->cluster, claim->meta.uid), claim, &conditions);
    const struct condition *found = conditions_find(&conditions, type);
    if (!found)
        return "";
    (void)snprintf(result, sizeof result, "%s: %s", found->reason, found->message);
    return result;
}

static void agent_reports(struct world *world, const char *occupied)
{
    world_settle(world);
    world_edit(world, "GPUNode", "a", "status: {observedGeneration: %lld, occupied: [%s]}",
               (long long)host(world)->generation, occupied);
}

static void run(struct world *world, const char *pod, const char *request)
{
    world_pod(world, pod, request, "");
    world_settle(world);
}

static const struct ordering {
    const char *rule, *pool, *notes;
} orderings[] = {
    {"nothing is noted by default", "", ""},
    {"an empty card takes a mode at once", "mode: Physical", "0,1,2: Physical only"},
    {"a node", "overrides: [{node: a, state: Cordoned}]", "0,1,2: cordoned"},
    {"a card by index", "overrides: [{node: a, gpu: '1', state: Draining}]", "1: drained"},
    {"or by a bare number", "overrides: [{node: a, gpu: 1, mode: Virtual}]", "1: Virtual only"},
    {"or by UUID, in any case", "overrides: [{node: a, gpu: A-2, state: Cordoned}]", "2: cordoned"},
    {"another node's has no say", "overrides: [{node: b, gpu: a-2, state: Cordoned}]", ""},
    {"a node goes before the pool", "mode: Physical, overrides: [{node: a, mode: Auto}]", ""},
    {"a card goes before its node",
     "overrides: [{node: a, gpu: 1, state: Active}, {node: a, state: Cordoned}]", "0,2: cordoned"},
    {"field by field", "overrides: [{node: a, gpu: 1, state: Cordoned}, {node: a, mode: Virtual}]",
     "0,2: Virtual only; 1: cordoned, Virtual only"},
    {"the later of two equals counts",
     "overrides: [{node: a, gpu: 0, state: Draining}, {node: a, gpu: a-0, state: Cordoned}]",
     "0: cordoned"},
};

TEST(overrides_apply_by_the_rules)
{
    for (size_t i = 0; i < ARRAY_SIZE(orderings); i++) {
        auto_world struct world *world = node_of(3);

        world_put(world, "GPUPool", "default", "spec: {%s}", orderings[i].pool);
        if (!text_equal(notes(world), orderings[i].notes))
            fail_msg("%s: got \"%s\"", orderings[i].rule, notes(world));
    }
}

TEST(overrides_that_apply_to_nothing_are_named)
{
    auto_world struct world *world = node_of(2);
    auto_buffer struct buffer text = {0};

    world_add_node(world, "b", 1, 16);
    world_put(world, "Node", "cpu", "spec: {}");
    world_put(world, "GPUPool", "default",
              "spec: {nodeSelector: {matchLabels: {host: a}}, overrides: [{node: a, gpu: 1}, "
              "{node: x}, {node: b}, {node: cpu}, {node: a, gpu: 2}, {node: a, gpu: b-0}]}");
    struct strays strays =
        overrides_list_strays(&world->cluster, world->cluster.pools.items[0], &text);
    assert_int_equal(strays.nodes, 3);
    assert_int_equal(strays.gpus, 2);
    assert_string_equal(
        text.data, "overrides[1] names node x, which does not exist. "
                   "overrides[2] names node b, which is not in this pool. "
                   "overrides[3] names node cpu, on which no agent reports GPUs. "
                   "overrides[4] names GPU 2, which is no index or UUID of the 2 on node a. "
                   "overrides[5] names GPU b-0, which is no index or UUID of the 2 on node a.");
}

static void switch_a_busy_card(const char *to, const char *old, const char *new, bool restarts)
{
    auto_world struct world *world = node_of(2);
    auto_free char *override = xasprintf("{node: a, gpu: 0, mode: %s}", to);
    auto_free char *emptying = xasprintf("0: to %s (Emptying)", to);
    auto_free char *confirming = xasprintf("0: to %s (Confirming)", to);

    run(world, "old", old);
    run(world, "bystander", SLICE_ON("a-1"));
    agent_reports(world, "");
    order(world, override);
    world_claim(world, "new", new);

    world->evictions_refused = true;
    assert_string_equal(notes(world), emptying);
    if (restarts)
        world_restart(world);
    assert_contains(world_outcome_of_claim(world, "new"), "WaitingForModeChange");

    world->evictions_refused = false;
    assert_string_equal(world_outcome_of_pod(world, "old"), "gone");
    if (restarts)
        world_restart(world);
    assert_string_equal(notes(world),
                        confirming); /* the agent's last word was of an older ledger */

    agent_reports(world, "a-0");
    if (restarts)
        world_restart(world);
    assert_contains(world_outcome_of_claim(world, "new"), "1 is changing mode");

    agent_reports(world, "");
    if (restarts)
        world_restart(world);
    assert_string_equal(world_outcome_of_claim(world, "new"), "a-0");
    assert_string_equal(world_outcome_of_pod(world, "bystander"), "a-1");
    assert_int_equal(world->evictions, 1);
}

static void hear_the_agent(struct world *world, struct host *written)
{
    world_edit(world, "GPUNode", written->name, "status: {observedGeneration: 99}");
    round_run(&world->cluster, world->now_ms);
}

TEST(a_switch_ends_though_the_agent_confirms_it_before_the_reply_comes_or_is_lost)
{
    for (int lost = 0; lost < 2; lost++) {
        auto_world struct world *world = node_of(1);

        run(world, "old", SLICE_ON("a-0"));
        agent_reports(world, "");
        world->before_reply = hear_the_agent;
        world->replies_lost = lost;
        order(world, "{node: a, gpu: 0, mode: Physical}");
        assert_string_equal(world_outcome_of_pod(world, "old"), "gone");
        assert_string_equal(notes(world), "0: Physical only");
    }
}

TEST(a_busy_card_switches_either_way_with_a_restart_at_every_step)
{
    for (int restarts = 0; restarts < 2; restarts++) {
        switch_a_busy_card("Physical", SLICE_ON("a-0"), WHOLE_ON("a-0"), restarts);
        switch_a_busy_card("Virtual", WHOLE_ON("a-0"), SLICE_ON("a-0"), restarts);
    }
}

TEST(nobody_is_evicted_before_the_cordon_is_committed)
{
    auto_world struct world *world = node_of(1);

    run(world, "p", SLICE);
    world->writes_fail = true;
    world_put(world, "GPUPool", "default", "spec: {mode: Physical}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
    world->writes_fail = false;
    cluster_touch_host(&world->cluster, "a"); /* as the retry would */
    assert_string_equal(world_outcome_of_pod(world, "p"), "gone");
}

TEST(an_order_that_is_taken_back_spares_whoever_is_left)
{
    auto_world struct world *world = node_of(1);

    world_claim(world, "c", SLICE);
    run(world, "p", "c");
    world->evictions_refused = true;
    order(world, "{node: a, mode: Physical}");
    assert_contains(condition(world, "c", "Settled"), "ModeChange: its GPU is changing its mode");
    run(world, "late", "c");
    assert_contains(world_outcome_of_pod(world, "late"),
                    "WaitingForModeChange: GPUClaim c is in use");
    order(world, "");
    world->evictions_refused = false;
    assert_string_equal(notes(world), "");
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
}

TEST(a_card_that_is_lost_in_a_switch_finishes_it_only_on_its_return)
{
    auto_world struct world *world = node_of(1);

    run(world, "p", SLICE);
    order(world, "{node: a, mode: Physical}");
    world_edit_card(world, "a", 0, "lost: true");
    agent_reports(world, "");
    assert_string_equal(notes(world), "0: lost, to Physical (Confirming)");
    world_edit_card(world, "a", 0, "lost: false");
    assert_string_equal(notes(world), "0: Physical only");
}

TEST(a_cordon_keeps_what_runs_and_admits_nothing)
{
    auto_world struct world *world = node_of(1);

    world_claim(world, "c", SLICE);
    run(world, "first", "c");
    order(world, "{node: a, state: Cordoned}");
    run(world, "second", "c");
    run(world, "new", SLICE);
    assert_string_equal(world_outcome_of_pod(world, "first"), "a-0");
    assert_contains(world_outcome_of_pod(world, "second"), "a node that has its GPU cordoned");
    assert_string_equal(world_outcome_of_pod(world, "new"),
                        "WaitingForCapacity: needs 1 x 4096 MiB; of 1 GPU 1 is cordoned");
    order(world, "{node: a, state: Active}");
    assert_string_equal(world_outcome_of_pod(world, "second"), "a-0");
    assert_string_equal(world_outcome_of_pod(world, "new"), "a-0");
}

TEST(a_drain_waits_for_a_budget_for_ever_and_then_moves_the_claim)
{
    auto_world struct world *world = node_of(2);

    world_claim(world, "c", SLICE);
    run(world, "p", "c");
    int64_t bound_ms = host(world)->gpunode->assignments.items->bound_ms;
    world->evictions_refused = true;
    order(world, "{node: a, gpu: 0, state: Draining}");
    assert_string_equal(notes(world), "0: draining");
    world->now_ms += INT64_C(24) * 3600 * 1000;
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");

    world->evictions_refused = false;
    assert_string_equal(world_outcome_of_claim(world, "c"), "a-1");
    assert_string_equal(notes(world), "0: drained");
    assert_int_equal(host(world)->gpunode->assignments.items->bound_ms, bound_ms);
}

TEST(a_claim_with_nowhere_to_go_queues_again)
{
    auto_world struct world *world = node_of(1);

    world_claim(world, "c", SLICE);
    world_settle(world);
    order(world, "{node: a, state: Draining}");
    assert_contains(world_outcome_of_claim(world, "c"), "1 is drained");
    order(world, "");
    assert_string_equal(world_outcome_of_claim(world, "c"), "a-0");
}

TEST(a_pod_that_has_not_started_is_placed_again_instead_of_being_evicted)
{
    auto_world struct world *world = node_of(2);

    world->scheduler_off = true;
    run(world, "p", SLICE);
    order(world, "{node: a, gpu: 0, state: Draining}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-1");
    assert_int_equal(world->evictions, 0);
}

TEST(a_sick_card_keeps_its_claims_and_tells_them)
{
    auto_world struct world *world = node_of(2);

    world_claim(world, "c", SLICE);
    run(world, "p", "c");
    assert_string_equal(condition(world, "c", "Healthy"), "");
    world_edit_card(world, "a", 0, "problem: Xid 48");
    assert_string_equal(condition(world, "c", "Healthy"),
                        "GPUUnhealthy: a-0 on node a is unhealthy: Xid 48");
    assert_string_equal(notes(world), "0: unhealthy");
    run(world, "new", SLICE);
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
    assert_string_equal(world_outcome_of_pod(world, "new"), "a-1");

    world_edit(world, "GPUClaim", "c", "status: {conditions: [{type: Healthy, status: 'False'}]}");
    world_edit_card(world, "a", 0, "problem: null");
    assert_contains(condition(world, "c", "Healthy"), "GPUHealthy");
}

TEST(claims_leave_a_lost_card_and_a_budget_holds_them_only_until_the_timeout)
{
    auto_world struct world *world = node_of(2);

    world_claim(world, "idle", SLICE);
    world_claim(world, "busy", SLICE);
    run(world, "p", "busy");
    world->evictions_refused = true;
    world_edit_card(world, "a", 0, "lost: true");
    assert_string_equal(world_outcome_of_claim(world, "idle"), "a-1");
    assert_contains(condition(world, "busy", "Healthy"), "GPULost: a-0 on node a is lost");

    world->now_ms += POOL_DEFAULT_PREEMPTION_TIMEOUT_MS - 1;
    world_restart(world);
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
    world->now_ms++;
    assert_string_equal(world_outcome_of_pod(world, "p"), "gone");
    assert_string_equal(world_outcome_of_claim(world, "busy"), "a-1");

    world_claim(world, "whole", "{}");
    assert_contains(world_outcome_of_claim(world, "whole"), "1 is unhealthy");
    world_edit_card(world, "a", 0, "lost: false");
    assert_string_equal(world_outcome_of_claim(world, "whole"), "a-0");
}

TEST(a_card_that_only_a_ready_agent_leaves_out_is_lost)
{
    auto_world struct world *world = node_of(2);

    run(world, "p", SLICE);
    world_edit(world, "GPUNode", "a",
               "status: {gpus: [{uuid: a-1, memoryMiB: 16384}], "
               "conditions: [{type: Ready, status: 'False'}]}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
    world_edit(world, "GPUNode", "a", "status: {conditions: [{type: Ready, status: 'True'}]}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "gone");
}

TEST(what_outsiders_hold_is_sold_neither_whole_nor_to_a_growth)
{
    auto_world struct world *world = node_of(1);

    world_edit_card(world, "a", 0, "outsiderMiB: 1024");
    world_claim(world, "whole", "{}");
    assert_contains(world_outcome_of_claim(world, "whole"), "1 is in use outside the pool");
    world_delete(world, "GPUClaim", "whole");
    world_claim(world, "c", SLICE);
    run(world, "p", "c");
    world_claim(world, "c", "{limits: {memory: 16Gi}}");
    assert_string_equal(world_outcome_of_claim(world, "c"),
                        "WaitingForCapacity: needs 1 x 16384 MiB; its card has room for 15360 MiB");
    world_edit_card(world, "a", 0, "outsiderMiB: 0");
    assert_string_equal(world_outcome_of_claim(world, "c"), "a-0");
}

TEST(deleting_a_pool_evicts_nothing_even_if_the_next_has_another_mode)
{
    auto_world struct world *world = node_of(1);

    world_claim(world, "idle", SLICE);
    run(world, "p", SLICE);
    world->evictions_refused = true;
    order(world, "{node: a, state: Cordoned}");
    world_settle(world);
    world_delete(world, "GPUPool", "default");
    world->evictions_refused = false;
    assert_string_equal(notes(world), "");

    world_put(world, "GPUPool", "next", "spec: {mode: Physical}");
    assert_string_equal(notes(world), "0: to Physical (Emptying)");
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
    assert_string_equal(world_outcome_of_claim(world, "idle"), "a-0");

    world_delete(world, "Pod", "p");
    world_delete(world, "GPUClaim", "idle");
    agent_reports(world, "");
    assert_string_equal(notes(world), "0: Physical only");
}

TEST(each_pool_has_its_own_nodes_namespaces_and_mode)
{
    auto_world struct world *world = node_of(1);

    world_add_node(world, "b", 2, 16);
    world_put(world, "GPUPool", "default", "spec: {nodeSelector: {matchLabels: {host: a}}}");
    world_put(world, "GPUPool", "team",
              "spec: {mode: Physical, namespaceSelector: {matchLabels: {team: x}}, "
              "overrides: [{node: a, state: Draining}]}");
    world_put(world, "Namespace", "x", "metadata: {labels: {team: x}}");
    world_claim(world, "slice", SLICE);
    world_claim(world, "outsider", "{}");
    world_claim(world, "x/any", "{}");
    world_claim(world, "x/named", "{pool: default}");
    world_claim(world, "x/slice", "{pool: team, limits: {memory: 1Gi}}");
    assert_string_equal(world_outcome_of_claim(world, "slice"), "a-0");
    assert_contains(world_outcome_of_claim(world, "outsider"), "of 1 GPU 1 is carrying slices");
    assert_string_equal(world_outcome_of_claim(world, "x/any"), "b-0");
    assert_contains(world_outcome_of_claim(world, "x/named"), "WaitingForCapacity");
    assert_contains(world_outcome_of_claim(world, "x/slice"), "2 are kept for the other mode");
}

TEST(a_drained_claim_whose_growth_waits_moves_at_its_old_size)
{
    auto_world struct world *world = node_of(2);

    world_pod(world, "p", "{limits: {memory: 8Gi}, selector: {uuids: [a-0]}}", "");
    world_pod(world, "q", "{limits: {memory: 9Gi}, selector: {uuids: [a-1]}}", "");
    world_settle(world);
    world_claim(world, "c", "{limits: {memory: 7Gi, compute: 30}}");
    assert_string_equal(world_outcome_of_claim(world, "c"), "a-1");
    world_claim(world, "c", "{limits: {memory: 12Gi, compute: 30}}");
    world->evictions_refused = true;
    order(world, "{node: a, gpu: 1, state: Draining}");
    world_settle(world);
    assert_int_equal(host(world)->cards.items[0].booked.memory_mib, 15 * 1024);
    assert_int_equal(host(world)->cards.items[0].booked.compute, 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overrides_apply_by_the_rules),
        cmocka_unit_test(overrides_that_apply_to_nothing_are_named),
        cmocka_unit_test(
            a_switch_ends_though_the_agent_confirms_it_before_the_reply_comes_or_is_lost),
        cmocka_unit_test(a_busy_card_switches_either_way_with_a_restart_at_every_step),
        cmocka_unit_test(nobody_is_evicted_before_the_cordon_is_committed),
        cmocka_unit_test(an_order_that_is_taken_back_spares_whoever_is_left),
        cmocka_unit_test(a_card_that_is_lost_in_a_switch_finishes_it_only_on_its_return),
        cmocka_unit_test(a_cordon_keeps_what_runs_and_admits_nothing),
        cmocka_unit_test(a_drain_waits_for_a_budget_for_ever_and_then_moves_the_claim),
        cmocka_unit_test(a_claim_with_nowhere_to_go_queues_again),
        cmocka_unit_test(a_pod_that_has_not_started_is_placed_again_instead_of_being_evicted),
        cmocka_unit_test(a_sick_card_keeps_its_claims_and_tells_them),
        cmocka_unit_test(claims_leave_a_lost_card_and_a_budget_holds_them_only_until_the_timeout),
        cmocka_unit_test(a_card_that_only_a_ready_agent_leaves_out_is_lost),
        cmocka_unit_test(what_outsiders_hold_is_sold_neither_whole_nor_to_a_growth),
        cmocka_unit_test(deleting_a_pool_evicts_nothing_even_if_the_next_has_another_mode),
        cmocka_unit_test(each_pool_has_its_own_nodes_namespaces_and_mode),
        cmocka_unit_test(a_drained_claim_whose_growth_waits_moves_at_its_old_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
