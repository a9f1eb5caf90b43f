#include "controller/core/world_testing.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define NEAR(kind, app, more)         \
    "affinity: {" kind ": {" REQUIRED \
    ": [{topologyKey: host, labelSelector: {matchLabels: {app: " app "}}, " more "}]}}"
#define NODE_TERMS(terms) \
    "affinity: {nodeAffinity: {" REQUIRED ": {nodeSelectorTerms: [" terms "]}}}"
#define SPREAD(when, more)                                                                 \
    "topologySpreadConstraints: [{topologyKey: host, maxSkew: 1, whenUnsatisfiable: " when \
    ", labelSelector: {matchLabels: {app: a}}, " more "}]"
#define CPU(amount) "resources: {requests: {cpu: '" amount "'}}"
#define PORT(more) "initContainers: [{restartPolicy: Always, ports: [{hostPort: 80, " more "}]}]"
#define TAINT(effect) "spec: {taints: [{key: k, value: v, effect: " effect "}]}"

/* Node a has the better card, so the pod goes to b only if a fails it. The pod has the label app=a,
 * and so has the neighbour, which runs on a. */
static const struct row {
    const char *rule, *node_a, *neighbour, *pod, *outcome;
} rows[] = {
    {"no constraint", .pod = "", "a-0"},
    {"a selector", .pod = "nodeSelector: {host: b}", "b-0"},
    {"that no node meets", .pod = "nodeSelector: {host: c}",
     "NoMatchingNode: needs 1 x 1024 MiB; of 2 GPUs 2 are on a node that the pod does not select"},
    {"a node name", .pod = "nodeName: b", "b-0"},
    {"one term of an affinity is enough",
     .pod = NODE_TERMS("{}, {matchFields: [{key: metadata.name, operator: In, values: [b]}]}"),
     "b-0"},
    {"labels compare as numbers", "metadata: {labels: {rack: '10'}}",
     .pod = NODE_TERMS("{matchExpressions: [{key: rack, operator: Gt, values: ['9']}]}"), "a-0"},
    {"NotIn admits a missing label", "metadata: {labels: {old: y}}",
     .pod = NODE_TERMS("{matchExpressions: [{key: old, operator: NotIn, values: [y]}]}"), "b-0"},
    {"a cordon", "spec: {unschedulable: true}", .pod = "", "b-0"},
    {"a taint", TAINT("NoSchedule"), .pod = "tolerations: [{key: k, value: w}]", "b-0"},
    {"that is tolerated", TAINT("NoExecute"), .pod = "tolerations: [{key: k, value: v}]", "a-0"},
    {"by a wildcard", TAINT("NoSchedule"), .pod = "tolerations: [{operator: Exists}]", "a-0"},
    {"or is only a wish", TAINT("PreferNoSchedule"), .pod = "", "a-0"},
    {"the last CPU fits", .neighbour = CPU("7500m"), CPU("500m"), "a-0"},
    {"a thousandth more does not", .neighbour = CPU("7500m"), CPU("501m"), "b-0"},
    {"an init container's peak counts", .neighbour = "initContainers: [{" CPU("8") "}]", CPU("1"),
     "b-0"},
    {"overhead counts", .neighbour = "overhead: {cpu: '8'}", CPU("1"), "b-0"},
    {"a full node is a wait", .neighbour = CPU("8"), CPU("1") ", nodeSelector: {host: a}",
     "WaitingForCapacity"},
    {"a resource that no node has", .pod = "overhead: {example.com/nic: '1'}", "NoMatchingNode"},
    {"a host port", .neighbour = PORT(""), PORT("hostIP: 127.0.0.1"), "b-0"},
    {"of another protocol", .neighbour = PORT("protocol: UDP"), PORT("protocol: TCP"), "a-0"},
    {"anti-affinity", .neighbour = "", NEAR("podAntiAffinity", "a", ""), "b-0"},
    {"to another namespace", .neighbour = "", NEAR("podAntiAffinity", "a", "namespaces: [x]"),
     "a-0"},
    {"to every namespace", .neighbour = "", NEAR("podAntiAffinity", "a", "namespaceSelector: {}"),
     "b-0"},
    {"the neighbour's anti-affinity", .neighbour = NEAR("podAntiAffinity", "a", ""), "", "b-0"},
    {"affinity", .neighbour = "", NEAR("podAffinity", "a", "") ", nodeSelector: {host: b}",
     "1 is on a node that fails the pod's affinity"},
    {"the first of its kind may go anywhere", .pod = NEAR("podAffinity", "a", ""), "a-0"},
    {"but not one that needs others", .pod = NEAR("podAffinity", "db", ""), "WaitingForCapacity"},
    {"a spread", .neighbour = "", SPREAD("DoNotSchedule", ""), "b-0"},
    {"that is only a wish", .neighbour = "", SPREAD("ScheduleAnyway", ""), "a-0"},
    {"over the selected nodes alone", .neighbour = "",
     SPREAD("DoNotSchedule", "") ", nodeSelector: {host: a}", "a-0"},
    {"with too few domains", .neighbour = "",
     SPREAD("DoNotSchedule", "minDomains: 2") ", nodeSelector: {host: a}", "topology spread"},
    {"a bound volume", .pod = "volumes: [{persistentVolumeClaim: {claimName: data}}]", "b-0"},
};

static struct world *two_nodes(void)
{
    struct world *world = world_new();

    world_add_node(world, "a", 1, 16);
    world_add_node(world, "b", 1, 80);
    world_put(world, "PersistentVolumeClaim", "data", "spec: {volumeName: disk}");
    world_put(world, "PersistentVolume", "disk",
              "spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: "
              "[{key: host, operator: In, values: [b]}]}]}}}");
    return world;
}

static void add_neighbour(struct world *world, const char *spec)
{
    world_put(world, "Pod", "neighbour", "metadata: {labels: {app: a}}, spec: {nodeName: a, %s}",
              spec);
}

TEST(pods_go_where_the_scheduler_would_let_them)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        auto_world struct world *world = two_nodes();

        if (rows[i].node_a)
            world_edit(world, "Node", "a", "%s", rows[i].node_a);
        if (rows[i].neighbour)
            add_neighbour(world, rows[i].neighbour);
        world_pod(world, "p", "{limits: {memory: 1Gi}}", rows[i].pod);

        const char *outcome = world_outcome_of_pod(world, "p");
        if (!strstr(outcome, rows[i].outcome))
            fail_msg("%s: got \"%s\"", rows[i].rule, outcome);
    }
}

TEST(a_pod_counts_on_its_node_from_the_grant_until_it_ends)
{
    auto_world struct world *world = two_nodes();

    world->scheduler_off = true;
    world_pod(world, "first", "{limits: {memory: 1Gi}}", CPU("5"));
    world_pod(world, "second", "{limits: {memory: 1Gi}}", CPU("5"));
    world_pod(world, "third", "{limits: {memory: 1Gi}}", CPU("5"));
    assert_string_equal(world_outcome_of_pod(world, "second"), "b-0");
    assert_contains(world_outcome_of_pod(world, "third"), "no room for the pod's other resources");
    world_edit(world, "Pod", "first", "status: {phase: Failed}");
    assert_string_equal(world_outcome_of_pod(world, "third"), "a-0");
}

TEST(a_pod_without_gpus_that_leaves_wakes_the_queue)
{
    auto_world struct world *world = two_nodes();

    add_neighbour(world, CPU("8"));
    world_pod(world, "p", "{}", CPU("1") ", nodeSelector: {host: a}");
    assert_contains(world_outcome_of_pod(world, "p"), "WaitingForCapacity");
    world_delete(world, "Pod", "neighbour");
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
}

TEST(a_claim_alone_tolerates_only_the_gpu_taint)
{
    auto_world struct world *world = two_nodes();

    world_edit(world, "Node", "a", TAINT("NoSchedule"));
    world_edit(world, "Node", "b", "spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}");
    world_claim(world, "first", "{}");
    world_claim(world, "second", "{}");
    assert_string_equal(world_outcome_of_claim(world, "first"), "b-0");
    assert_contains(world_outcome_of_claim(world, "second"), "has a taint that is not tolerated");
    world_pod(world, "p", "second", "tolerations: [{operator: Exists}]");
    assert_string_equal(world_outcome_of_claim(world, "second"), "a-0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pods_go_where_the_scheduler_would_let_them),
        cmocka_unit_test(a_pod_counts_on_its_node_from_the_grant_until_it_ends),
        cmocka_unit_test(a_pod_without_gpus_that_leaves_wakes_the_queue),
        cmocka_unit_test(a_claim_alone_tolerates_only_the_gpu_taint),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
