/* Seeded runs of arrivals, departures, edits, failed writes and restarts. */

#include "controller/core/books.h"
#include "controller/core/decide.h"
#include "controller/core/quota.h"
#include "controller/core/world_testing.h"

#define SEEDS 30
#define STEPS 120
#define NAMES 12
#define QUOTA_MIB 40960

static uint64_t seed;

static int draw(int bound)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((seed >> 33) % (uint64_t)bound);
}

static char *draw_spec(void)
{
    int count = 1 + (draw(4) == 0), memory = 1 + draw(12), compute = 1 + draw(70);

    if (draw(6) == 0)
        return xasprintf("{count: %d}", count);
    if (draw(3) == 0)
        return xasprintf("{count: %d, limits: {memory: %d%%}}", count, 5 * memory);
    return xasprintf("{count: %d, limits: {memory: %dGi, compute: %d}}", count, memory, compute);
}

static void act(struct world *world)
{
    static const char *const nodes[] = {"a", "b", "c"};
    static const char *const constraints[] = {"", "", "nodeSelector: {host: b}",
                                              "resources: {requests: {cpu: '3'}}"};
    const char *namespace = draw(2) ? "ns" : "capped", *node = nodes[draw(3)];
    auto_free char *name = xasprintf("%s/n%d", namespace, draw(NAMES));
    auto_free char *claim = xasprintf("n%d", draw(NAMES));
    auto_free char *spec = draw_spec();
    const struct pod *pod = world_find_pod(world, name);
    const struct host *host = map_get(&world->cluster.hosts, node);
    int action = draw(16);

    if (action < 3) {
        world_claim(world, name, spec);
    } else if (action < 5) {
        world_delete(world, "GPUClaim", name);
    } else if (action < 11 && pod) {
        world_delete(world, "Pod", name);
    } else if (action < 11) {
        world_pod(world, name, action < 8 ? claim : spec, constraints[draw(4)]);
    } else if (action == 11 && pod && !pod->node && cluster_handle_of(&world->cluster, pod)) {
        world_edit(world, "ResourceClaim", pod->handle, "status: null");
    } else if (action == 12) {
        world_edit(world, "Node", node, "spec: {unschedulable: %s}", draw(3) ? "false" : "true");
    } else if (action == 13) {
        world_edit(world, "GPUNode", node, "status: {observedGeneration: %lld}",
                   (long long)host->generation);
    } else if (action == 14) {
        world->now_ms += 30000;
    } else {
        world_restart(world);
    }
}

/* The running sums equal a fresh count, and that is within the card. */
static void check_cards(const struct host *host)
{
    struct assignments all = {0};

    vec_foreach(grant, &host->grants)
        vec_foreach(part, &((struct grant *)*grant)->parts)
            *vec_add(&all) = *part;
    vec_foreach(card, &host->cards) {
        struct booking fresh = ledger_booking(&all, card->gpu->uuid);
        struct booking stored = ledger_booking(&host->gpunode->assignments, card->gpu->uuid);

        assert_memory_equal(&fresh, &card->booked, sizeof fresh);
        assert_int_equal(booking_fit(&fresh, card->gpu), CARD_FITS);
        assert_int_equal(booking_fit(&stored, card->gpu), CARD_FITS);
    }
    assert_in_range(resources_get(&host->requested, "cpu"), 0, 8000);
    vec_done(&all);
}

static void check_pod(const struct world *world, const struct pod *pod)
{
    const struct cluster *cluster = &world->cluster;
    const struct grant *grant = books_grant_of_pod(cluster, pod);
    const struct handle *handle = cluster_handle_of(cluster, pod);
    auto_cleanup(plan_done) struct plan plan = {0};

    assert_in_range(multimap_get(&cluster->grants_by_pod, pod->meta.uid)->count, 0, 1);
    if (handle && handle->node)
        assert_string_equal(handle->node, grant ? grant->host->name : "no grant");
    if (grant) {
        assert_true(handle && handle->node);
        return;
    }
    assert_non_null(queue_wait_of_pod(cluster, pod));
    decide_pod(cluster, pod, world->now_ms, &plan);
    assert_null(plan.host);
}

static void check_claim(const struct world *world, const struct claim *claim)
{
    const struct cluster *cluster = &world->cluster;
    size_t grants = multimap_get(&cluster->grants_by_claim, claim->meta.uid)->count;
    auto_cleanup(plan_done) struct plan plan = {0};

    assert_in_range(grants, 0, 1);
    assert_true(grants || queue_wait_of_claim(cluster, claim));
    if (claim_is_waiting(cluster, claim))
        decide_claim(cluster, claim, world->now_ms, &plan);
    assert_null(plan.host);
}

static void check(const struct world *world)
{
    const struct cluster *cluster = &world->cluster;
    const struct account *account = multimap_get(&cluster->accounts, "capped")->items[0];
    struct usage fresh = quota_recount(cluster, account->quota);
    const struct host *host;
    const struct pod *pod;
    const struct claim *claim;

    assert_memory_equal(&fresh, &account->used, sizeof fresh);
    assert_in_range(fresh.memory_mib, 0, QUOTA_MIB);
    map_foreach(host, cursor, &cluster->hosts)
        check_cards(host);
    map_foreach(pod, cursor, &cluster->pods)
        check_pod(world, pod);
    map_foreach(claim, cursor, &cluster->claims)
        check_claim(world, claim);
}

static void empty_out(struct world *world)
{
    const struct host *host;

    for (int i = 0; i < 2 * NAMES; i++) {
        auto_free char *name = xasprintf("%s/n%d", i % 2 ? "ns" : "capped", i / 2);

        world_delete(world, "Pod", name);
        world_delete(world, "GPUClaim", name);
    }
    world_settle(world);
    map_foreach(host, cursor, &world->cluster.hosts)
        assert_int_equal(host->grants.count + host->pods.count + host->gpunode->assignments.count,
                         0);
    assert_int_equal(map_count(&world->cluster.histories), 0);
}

TEST(nothing_is_overbooked_booked_twice_leaked_or_left_waiting_that_fits)
{
    for (uint64_t run = 1; run <= SEEDS; run++) {
        auto_world struct world *world = world_new();

        seed = run;
        world_add_node(world, "a", 2, 16);
        world_add_node(world, "b", 2, 24);
        world_add_node(world, "c", 1, 16);
        world_put(world, "GPUQuota", "capped/q", "spec: {max: {memory: %dMi}}", QUOTA_MIB);
        for (int step = 0; step < STEPS; step++) {
            world->scheduler_off = draw(4) == 0;
            for (int burst = draw(3); burst >= 0; burst--)
                act(world);

            /* A controller that decides, cannot write, and dies. */
            if (draw(8) == 0) {
                world->writes_fail = true;
                world_settle(world);
                world->writes_fail = false;
                world_restart(world);
            }
            world_settle(world);
            check(world);
        }
        empty_out(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_overbooked_booked_twice_leaked_or_left_waiting_that_fits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
