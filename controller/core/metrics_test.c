#include "controller/core/metrics.h"

#include "controller/core/backlog.h"
#include "controller/core/notes.h"
#include "controller/core/tally.h"
#include "controller/core/world_testing.h"

#define READY "status: {conditions: [{type: Ready, status: 'True'}]}"

/* The value of one series, or -1 if it is absent. */
static double value_of(struct world *world, const char *series)
{
    auto_free char *start = xasprintf("\ngpupool_%s ", series);
    auto_buffer struct buffer text = {0};

    world_settle(world);
    metrics_write(&world->cluster, world->now_ms, &text);
    const char *line = strstr(text.data, start);
    return line ? strtod(line + strlen(start), NULL) : -1;
}

#define assert_value(series, value) assert_float_equal(value_of(world, series), value, 0)

TEST(a_pool_has_its_series_from_its_creation_to_its_deletion)
{
    auto_world struct world *world = world_new();

    assert_value("queue_length{pool=\"default\",reason=\"WaitingForQuota\"}", 0);
    assert_value("queue_wait_seconds_bucket{pool=\"default\",le=\"+Inf\"}", 0);
    assert_value("preemptions_total{pool=\"default\",action=\"suspend\"}", 0);
    assert_value("pool_ready{pool=\"default\"}", 0);
    world_add_node(world, "a", 2, 16);
    world_claim(world, "c", "{limits: {memory: 1Gi}}");
    assert_value("pool_ready{pool=\"default\"}", 1);
    assert_value("pool_memory_capacity_bytes{pool=\"default\"}", 0x1p35);
    assert_value("pool_memory_booked_bytes{pool=\"default\"}", 0x1p30);
    world_delete(world, "GPUPool", "default");
    assert_value("pool_ready{pool=\"default\"}", -1);
    assert_int_equal(map_count(&world->cluster.meters), 0);
}

TEST(unmet_demand_is_counted_by_its_cause)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "a", 2, 16);
    world_put(world, "GPUQuota", "poor/q", "spec: {max: {memory: 1Gi}}");
    world_put(world, "GPUQuota", "q", "spec: {}");
    world_claim(world, "holder", "{count: 2}");
    world_claim(world, "half", "{count: 2, limits: {memory: 50%, compute: 30}}");
    world_claim(world, "poor/c", "{limits: {memory: 2Gi}}");
    world_claim(world, "lost", "{pool: anything}");
    assert_value("queue_length{pool=\"default\",reason=\"WaitingForCapacity\"}", 1);
    assert_value("pool_unmet_gpus{pool=\"default\",cause=\"capacity\"}", 2);
    assert_value("pool_unmet_memory_bytes{pool=\"default\",cause=\"capacity\"}", 0x1p34);
    assert_value("pool_unmet_compute_ratio{pool=\"default\",cause=\"capacity\"}", 0.6);
    assert_value("pool_unmet_memory_bytes{pool=\"default\",cause=\"quota\"}", 0x1p31);
    assert_value("queue_length{pool=\"anything\",reason=\"PoolNotFound\"}", -1);
    assert_value("queue_length{pool=\"\",reason=\"PoolNotFound\"}", 1);
    assert_value("quota_memory_max_bytes{namespace=\"poor\",quota=\"q\"}", 0x1p30);
    assert_value("quota_memory_max_bytes{namespace=\"ns\",quota=\"q\"}", -1);
    assert_value("quota_memory_used_bytes{namespace=\"ns\",quota=\"q\"}", 0x1p35);
}

TEST(a_quota_counts_the_waiters_of_its_own_namespace)
{
    auto_world struct world *world = world_new();

    world_put(world, "GPUQuota", "q", "spec: {}");
    world_claim(world, "before/c", "{}");
    world_claim(world, "c", "{}");
    world_pod(world, "p", "{}", "");
    world_claim(world, "ns2/c", "{}");
    world_settle(world);

    const struct tenant *tenant = map_get(&world->cluster.tenants, "ns");
    assert_int_equal(backlog_of_quota(&world->cluster, tenant->accounts.items->quota, 0).claims, 2);
}

TEST(a_wait_is_measured_once_when_it_ends)
{
    auto_world struct world *world = world_new();

    world_claim(world, "c", "{}");
    world->now_ms = world_find_claim(world, "c")->meta.created_ms + 45000;
    assert_value("queue_oldest_wait_seconds{pool=\"default\"}", 45);
    world_add_node(world, "a", 1, 16);
    world_pod(world, "joins", "c", "");
    assert_value("queue_oldest_wait_seconds{pool=\"default\"}", 0);
    assert_value("queue_wait_seconds_bucket{pool=\"default\",le=\"30\"}", 0);
    assert_value("queue_wait_seconds_bucket{pool=\"default\",le=\"60\"}", 1);
    assert_value("queue_wait_seconds_count{pool=\"default\"}", 1);
    assert_value("queue_wait_seconds_sum{pool=\"default\"}", 45);
}

TEST(victims_are_counted_by_what_is_done_to_them)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "a", 1, 16);
    world_put(world, "PriorityClass", "high", "value: 10");
    world_pod(world, "stays", "{limits: {memory: 8Gi}, onPreempt: Suspend}", "");
    world_claim(world, "goes", "{limits: {memory: 8Gi}}");
    world_edit(world, "Node", "a", "status: {allocatable: {memory: 256Gi}}");
    world_settle(world);
    world_claim(world, "high", "{limits: {memory: 16Gi}, priorityClassName: high}");
    world_settle(world);
    world_answer_suspensions(world, "a", NULL);
    assert_value("preemptions_total{pool=\"default\",action=\"evict\"}", 1);
    assert_value("preemptions_total{pool=\"default\",action=\"suspend\"}", 1);
    assert_value("queue_length{pool=\"default\",reason=\"Preempted\"}", 1);
    assert_value("queue_length{pool=\"default\",reason=\"Suspended\"}", 1);

    struct backlog backlog = backlog_of_pool(&world->cluster, world->cluster.pools.items[0], 0);
    assert_int_equal(backlog.claims, 2);
    assert_int_equal(backlog.suspended, 1);
}

static void put_agent(struct world *world, const char *name, const char *state)
{
    world_put(world, "Pod", name,
              "metadata: {labels: {app.kubernetes.io/component: agent}, ownerReferences: "
              "[{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: d, controller: true}]}, "
              "spec: {nodeName: a}, status: {containerStatuses: [{state: {%s: {}}}]}",
              state);
}

TEST(an_agent_that_dies_or_is_cut_off_is_not_ready_whatever_it_last_said)
{
    auto_world struct world *world = world_new();
    auto_buffer struct buffer notes = {0};

    world_add_node(world, "a", 1, 16);
    world_edit(world, "GPUNode", "a", READY);
    put_agent(world, "system/agent", "running");
    put_agent(world, "tenant/impostor", "waiting");
    assert_value("node_agent_ready{node=\"a\"}", 1);

    put_agent(world, "system/agent", "terminated");
    assert_non_null(map_get(&world->cluster.unwritten.hosts, "a"));
    assert_value("node_agent_ready{node=\"a\"}", 0);
    notes_on_host(&world->cluster, map_get(&world->cluster.hosts, "a"), &notes);
    assert_string_equal(notes.data, "the agent is down");
    world_claim(world, "x", "{}");
    assert_contains(world_outcome_of_claim(world, "x"), "1 is unhealthy");

    put_agent(world, "system/agent", "running");
    assert_value("node_agent_ready{node=\"a\"}", 1);
    assert_string_equal(world_outcome_of_claim(world, "x"), "a-0");
    world_edit(world, "Node", "a", "spec: {taints: [{key: " TAINT_UNREACHABLE "}]}");
    assert_value("node_agent_ready{node=\"a\"}", 0);
}

TEST(a_card_in_no_pool_is_not_free)
{
    auto_world struct world *world = world_new();
    struct tally tally = {0};

    world_add_node(world, "a", 2, 16);
    world_delete(world, "GPUPool", "default");
    tally_add_host(&tally, map_get(&world->cluster.hosts, "a"));
    assert_int_equal(tally.gpus, 2);
    assert_int_equal(tally.free, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_has_its_series_from_its_creation_to_its_deletion),
        cmocka_unit_test(unmet_demand_is_counted_by_its_cause),
        cmocka_unit_test(a_quota_counts_the_waiters_of_its_own_namespace),
        cmocka_unit_test(a_wait_is_measured_once_when_it_ends),
        cmocka_unit_test(victims_are_counted_by_what_is_done_to_them),
        cmocka_unit_test(an_agent_that_dies_or_is_cut_off_is_not_ready_whatever_it_last_said),
        cmocka_unit_test(a_card_in_no_pool_is_not_free),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
