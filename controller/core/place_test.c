#include "controller/core/tally.h"
#include "controller/core/world_testing.h"

/* Node a has two cards of 80 GiB, and b two of 32. */
static struct world *two_nodes(void)
{
    struct world *world = world_new();

    world_add_node(world, "a", 2, 80);
    world_add_node(world, "b", 2, 32);
    return world;
}

#define ON_A0 "selector: {uuids: [a-0]}"
#define HALF_OF_A0 "{limits: {memory: 40Gi, compute: 60}, " ON_A0 "}"

static const struct placement {
    const char *rule, *pool, *quota, *earlier, *spec, *outcome;
} placements[] = {
    {"a slice takes the smallest card that fits", .spec = "{limits: {memory: 1Gi}}", "b-0"},
    {"or a larger one", .spec = "{limits: {memory: 33Gi}}", "a-0"},
    {"a slice joins the fullest card", .earlier = HALF_OF_A0, "{limits: {memory: 1Gi}}", "a-0"},
    {"Spread takes the emptiest", "placement: Spread", .earlier = HALF_OF_A0,
     "{limits: {memory: 1Gi}}", "a-1"},
    {"the last MiB and percent fit", .earlier = HALF_OF_A0,
     "{limits: {memory: 40Gi, compute: 40}, " ON_A0 "}", "a-0"},
    {"one MiB more does not", .earlier = HALF_OF_A0, "{limits: {memory: 40961Mi}, " ON_A0 "}",
     "WaitingForCapacity: needs 1 x 40961 MiB; of 4 GPUs 1 is too full (largest gap 40960 MiB), "
     "3 are ruled out by the selector"},
    {"nor one percent more", .earlier = HALF_OF_A0,
     "{limits: {memory: 1Mi, compute: 41}, " ON_A0 "}", "1 is short of compute (largest gap 40%)"},
    {"compute is booked by its request", .earlier = HALF_OF_A0,
     "{limits: {memory: 1Mi, compute: 100}, requests: {compute: 40}, " ON_A0 "}", "a-0"},
    {"memory is booked by its limit", .earlier = HALF_OF_A0,
     "{limits: {memory: 41Gi}, requests: {memory: 1Gi}, " ON_A0 "}", "1 is too full"},
    {"an empty spec is the smallest whole card", .spec = "{}", "b-0"},
    {"a whole card shuns slices", .earlier = HALF_OF_A0, "{" ON_A0 "}", "1 is carrying slices"},
    {"and slices shun it", .earlier = "{" ON_A0 "}", HALF_OF_A0, "1 is taken whole"},
    {"cards are distinct", .spec = "{count: 2, limits: {memory: 1Mi}}", "b-0 b-1"},
    {"and on one node", .spec = "{count: 3}",
     "NoMatchingGPU: needs 3 whole GPUs; of 4 GPUs 4 are usable, but on nodes without enough"},
    {"no card is large enough", .spec = "{limits: {memory: 81Gi}}",
     "NoMatchingGPU: needs 1 x 82944 MiB; of 4 GPUs 4 are too small"},
    {"models match as patterns", .spec = "{selector: {models: ['m8*']}}", "a-0"},
    {"but not as prefixes", .spec = "{selector: {models: [M8]}}", "4 are another model"},
    {"a model is excluded", .spec = "{selector: {excludeModels: [M32]}}", "a-0"},
    {"a card is excluded", .spec = "{selector: {excludeUuids: [b-0]}}", "b-1"},
    {"a least size", .spec = "{selector: {minMemory: 33Gi}}", "a-0"},
    {"just enough multiprocessors", .spec = "{selector: {minMultiprocessors: 32}}", "b-0"},
    {"one too few", .spec = "{selector: {minMultiprocessors: 33}}", "a-0"},
    {"versions compare as numbers", .spec = "{selector: {minDriverVersion: '570.9'}}", "b-0"},
    {"an older card is ruled out", .spec = "{selector: {minComputeCapability: '8.10'}}",
     "NoMatchingGPU"},
    {"a pool limits the claims on a card", "maxClaimsPerGPU: 1", .earlier = HALF_OF_A0,
     "{limits: {memory: 1Mi}, " ON_A0 "}", "1 is at the pool's maxClaimsPerGPU"},
    {"a pool keeps to its mode", "mode: Virtual", .spec = "{}", "4 are kept for the other mode"},
    {"and to its nodes", "nodeSelector: {matchLabels: {host: a}}", .spec = "{}", "a-0"},
    {"and to its namespaces", "namespaceSelector: {matchLabels: {team: x}}", .spec = "{}",
     "PoolNotFound: no GPUPool admits namespace ns"},
    {"a pool that does not exist", .spec = "{pool: other}",
     "PoolNotFound: GPUPool other does not exist"},
    {"a quota can be filled", .quota = "max: {memory: 41Gi}", HALF_OF_A0, "{limits: {memory: 1Gi}}",
     "a-0"},
    {"but not passed", .quota = "max: {compute: 100}", HALF_OF_A0,
     "{limits: {memory: 1Gi, compute: 41}}",
     "WaitingForQuota: needs 1 x 1024 MiB and 41% compute; GPUQuota q has max.compute 100% with "
     "60% "
     "in use, and this counts for 41%"},
    {"a whole card counts whole", .quota = "max: {memory: 31Gi}", .spec = "{}", "ExceedsQuota"},
    {"claims are counted", .quota = "max: {claims: 1}", HALF_OF_A0, "{}", "WaitingForQuota"},
    {"a quota on one model steers to another", .quota = "models: [M32], max: {claims: 0}",
     .spec = "{}", "a-0"},
    {"a quota on another pool has no say", .quota = "pool: other, max: {claims: 0}", .spec = "{}",
     "b-0"},
    {"a spec that cannot be read is reported", .spec = "{future: 1}", "InvalidSpec: unknown field"},
};

TEST(claims_are_placed_by_the_rules)
{
    for (size_t i = 0; i < ARRAY_SIZE(placements); i++) {
        const struct placement *row = &placements[i];
        auto_world struct world *world = two_nodes();

        if (row->pool)
            world_put(world, "GPUPool", "default", "spec: {%s}", row->pool);
        if (row->quota)
            world_put(world, "GPUQuota", "q", "spec: {%s}", row->quota);
        if (row->earlier)
            world_claim(world, "earlier", row->earlier);
        world_claim(world, "c", row->spec);

        const char *outcome = world_outcome_of_claim(world, "c");
        if (!strstr(outcome, row->outcome))
            fail_msg("%s: got \"%s\"", row->rule, outcome);
    }
}

TEST(cards_of_one_claim_are_of_one_model_unless_it_allows_a_mix)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "a", 0, 0);
    world_edit(world, "GPUNode", "a",
               "status: {gpus: [{uuid: s, model: S, memoryMiB: 1000}, {uuid: l1, model: L, "
               "memoryMiB: 2000}, {uuid: l2, model: L, memoryMiB: 2000, reservedMiB: 100}]}");
    world_claim(world, "same", "{count: 2, limits: {memory: 50%}}");
    assert_string_equal(world_outcome_of_claim(world, "same"), "l2 l1");
    world_claim(world, "mixed", "{count: 3, limits: {memory: 50%}, selector: {mixedModels: true}}");
    assert_string_equal(world_outcome_of_claim(world, "mixed"), "l2 l1 s");

    struct tally tally = tally_pool(&world->cluster, world->cluster.pools.items[0]);
    assert_int_equal(tally.capacity_mib, 4900);
    assert_int_equal(tally.booked_mib, 2000 + 1900 + 500);
}

TEST(a_sick_card_takes_work_again_when_it_recovers)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "a", 0, 0);
    world_edit(world, "GPUNode", "a", "status: {gpus: [{uuid: g, memoryMiB: 10, problem: MIG}]}");
    world_claim(world, "c", "{}");
    assert_contains(world_outcome_of_claim(world, "c"), "WaitingForCapacity");
    assert_contains(world_outcome_of_claim(world, "c"), "1 is unhealthy");
    world_edit(world, "GPUNode", "a", "status: {gpus: [{uuid: g, memoryMiB: 10}]}");
    assert_string_equal(world_outcome_of_claim(world, "c"), "g");
}

TEST(nodes_of_another_plugin_are_left_out_until_it_goes)
{
    auto_world struct world *world = two_nodes();
    auto_buffer struct buffer text = {0};

    world_edit(world, "Node", "a", "status: {allocatable: {nvidia.com/gpu: '2'}}");
    world_put(world, "ResourceSlice", "s", "spec: {nodeName: b}");
    world_claim(world, "c", "{}");
    assert_contains(world_outcome_of_claim(world, "c"), "the pool has no GPUs");
    assert_int_equal(tally_left_out(&world->cluster, world->cluster.pools.items[0], &text), 2);
    assert_contains(text.data, "Node a is left out, since another plugin hands out its GPUs as "
                               "nvidia.com/gpu");

    world_edit(world, "Node", "a", "status: {allocatable: {nvidia.com/gpu: '0'}}");
    assert_string_equal(world_outcome_of_claim(world, "c"), "a-0");
}

TEST(init_containers_count_as_a_peak_and_sidecars_add_up)
{
    static const char container[] = "resources: {claims: [{name: gpupool}]}";

    for (int sidecar_gib = 6; sidecar_gib <= 7; sidecar_gib++) {
        auto_world struct world *world = world_new();

        world_add_node(world, "a", 1, 16);
        world_put(world, "GPUQuota", "q", "spec: {max: {memory: 16Gi}}");
        world_put(world, "Pod", "p",
                  "metadata: {annotations: {gpupool.io/requests: '{"
                  "\"i1\": {\"limits\": {\"memory\": \"10Gi\"}}, "
                  "\"i2\": {\"limits\": {\"memory\": \"10Gi\"}}, "
                  "\"side\": {\"limits\": {\"memory\": \"%dGi\"}}, "
                  "\"main\": {\"limits\": {\"memory\": \"4Gi\"}}}'}}, "
                  "spec: {resourceClaims: [{name: gpupool, resourceClaimName: "
                  "gpupool-0000000000000000}], containers: [{name: main, %s}], initContainers: "
                  "[{name: side, restartPolicy: Always, %s}, {name: i1, %s}, {name: i2, %s}]}",
                  sidecar_gib, container, container, container, container);
        assert_contains(world_outcome_of_pod(world, "p"),
                        sidecar_gib == 6 ? "a-0 a-0 a-0 a-0" : "room for all of the pod's");
    }
}

TEST(an_init_container_takes_the_room_of_its_main_one)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "a", 2, 16);
    world_claim(world, "other", "{limits: {memory: 12Gi}}");
    world_pod(world, "p", "{}",
              "initContainers: [{name: init, resources: {claims: [{name: gpupool}]}}]");
    world_edit(world, "Pod", "p",
               "metadata: {annotations: {gpupool.io/requests: '{\"init\": {\"limits\": "
               "{\"memory\": \"4Gi\"}}, "
               "\"main\": {\"limits\": {\"memory\": \"10Gi\"}}}'}}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-1 a-1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(claims_are_placed_by_the_rules),
        cmocka_unit_test(cards_of_one_claim_are_of_one_model_unless_it_allows_a_mix),
        cmocka_unit_test(a_sick_card_takes_work_again_when_it_recovers),
        cmocka_unit_test(nodes_of_another_plugin_are_left_out_until_it_goes),
        cmocka_unit_test(init_containers_count_as_a_peak_and_sidecars_add_up),
        cmocka_unit_test(an_init_container_takes_the_room_of_its_main_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
