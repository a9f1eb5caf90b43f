/* Times the controller's core, with no API server, on 1,000 nodes of 8 cards that are full of
 * slices. Prints lines of NAME VALUE. Each figure is the median of its rounds. */

#include <time.h>

#include "controller/core/books.h"
#include "controller/core/decide.h"
#include "controller/core/round.h"
#include "controller/core/world_testing.h"

#define NODES 1000
#define CARDS 8
#define SLICES 4 /* on each card */
#define CARD_GIB 80
#define GANG 64
#define WAITERS 10000
#define ROUNDS 21

static double now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times)
{
    qsort(times, ROUNDS, sizeof *times, compare_times);
    return times[ROUNDS / 2];
}

static char *slice_name(int node, int slice)
{
    return xasprintf("team%d/s%d-%d", (node + slice) % 50, node, slice);
}

/* Slices of 50 namespaces and three priorities, written straight into the ledger. */
static void add_full_node(struct world *world, int node)
{
    auto_free char *name = xasprintf("node%d", node);
    auto_buffer struct buffer ledger = {0};

    world_add_node(world, name, CARDS, CARD_GIB);
    for (int slice = 0; slice < CARDS * SLICES; slice++) {
        auto_free char *key = slice_name(node, slice);
        int mib = CARD_GIB * 1024 / SLICES;

        world_put(world, "GPUClaim", key, "spec: {limits: {memory: %dMi}}", mib);
        const struct meta *claim = &world_find_claim(world, key)->meta;
        buffer_printf(
            &ledger,
            "{claimUID: %s, namespace: %s, claim: %s, pool: default, grant: g%d-%d, priority: %d, "
            "gpus: [{uuid: %s-%d, memoryRequestMiB: %d, memoryLimitMiB: %d}]},",
            claim->uid, claim->namespace, claim->name, node, slice,
            1 + (7 * node + slice * slice) % 3, name, slice / SLICES, mib, mib);
    }
    world_edit(world, "GPUNode", name, "spec: {assignments: [%s]}", ledger.data);
}

static void time_gang(struct world *world)
{
    struct cluster *cluster = &world->cluster;
    double times[ROUNDS];
    size_t victims = 0;

    for (int i = 0; i < GANG; i++) {
        auto_free char *name = xasprintf("ns/member%d", i);

        world_put(world, "GPUClaim", name,
                  "spec: {priorityClassName: high, gang: {name: g, size: %d}}", GANG);
        queue_set_claim(cluster, name, world_find_claim(world, name));
    }
    struct pointers party = decide_party(cluster, map_get(&cluster->waiting_claims, "ns/member0"));
    for (int round = 0; round < ROUNDS; round++) {
        auto_cleanup(decision_done) struct decision decision = {0};
        double start = now_ms();

        decide(cluster, &party, AIM_GRANT_OR_HOLD, world->now_ms, &decision);
        times[round] = now_ms() - start;
        assert_int_equal(decision.plans.count, GANG);
        victims = decision.victims.count;
    }
    printf("gangVictimsMs %.2f\ngangVictims %zu\n", median(times), victims);
    vec_done(&party);
    for (int i = 0; i < GANG; i++) {
        auto_free char *name = xasprintf("member%d", i);
        world_delete(world, "GPUClaim", name);
    }
    world_settle(world);
}

/* From a claim's deletion until the controller has nothing left to decide. */
static double time_releases(struct world *world, int first_node)
{
    double times[ROUNDS];

    for (int round = 0; round < ROUNDS; round++) {
        auto_free char *key = slice_name(first_node + round, 0);
        double start = now_ms();

        world_delete(world, "GPUClaim", key);
        while (round_run(&world->cluster, world->now_ms) == world->now_ms)
            continue;
        times[round] = now_ms() - start;
        world_settle(world);
    }
    return median(times);
}

/* Each of another size, from half a slice to a whole one, so that any of them could take the room.
 */
static void add_waiters(struct world *world)
{
    for (int i = 0; i < WAITERS; i++) {
        auto_free char *key = xasprintf("team%d/w%d", i % 50, i);
        world_put(world, "GPUClaim", key, "spec: {limits: {memory: %dMi}}",
                  10241 + i * 7919 % WAITERS);
    }

    double start = now_ms();
    world_settle(world);
    printf("firstTryMs %.2f\n", (now_ms() - start) / WAITERS);
}

int main(void)
{
    auto_world struct world *world = world_new();

    world_put(world, "PriorityClass", "high", "value: 10");
    for (int node = 0; node < NODES; node++)
        add_full_node(world, node);
    world_settle(world);

    time_gang(world);
    double alone_ms = time_releases(world, 0);
    add_waiters(world);
    size_t waiting = map_count(&world->cluster.waiting_claims);
    double crowded_ms = time_releases(world, ROUNDS);
    assert_true(map_count(&world->cluster.waiting_claims) < waiting);
    printf("releaseMs %.2f\nreleaseAddedByWaitersMs %.2f\n", alone_ms, crowded_ms - alone_ms);
    return 0;
}
