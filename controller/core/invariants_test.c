/* Seeded runs of arrivals, departures, edits, overrides, faults of cards, failed writes and
 * restarts, in a plain pool, in one that oversells and suspends, and with remote claims, with the
 * invariants checked after every step. */

#include "controller/core/decide.h"
#include "controller/core/hostmem.h"
#include "controller/core/invariants_testing.h"
#include "controller/core/round.h"
#include "controller/core/server.h"
#include "controller/core/vacate.h"
#include "lib/api/extremes.h"

#ifndef SEEDS
#define SEEDS 40
#endif
#ifndef FIRST_SEED
#define FIRST_SEED 1
#endif
#define STEPS 120
#define NAMES 12
#define QUOTA_MIB 40960

static uint64_t seed;
static int world_seed;
static struct inspection inspection;
static int64_t memory_percent; /* above 100, claims also spill and ask to be suspended */
static bool with_remote;
static const char *const nodes[] = {"a", "b", "c"};

static int draw(int bound)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((seed >> 33) % (uint64_t)bound);
}

static char *draw_amounts(void)
{
    int count = 1 + (draw(4) == 0), memory = 1 + draw(12), compute = 1 + draw(70);

    if (with_remote && draw(3) == 0)
        count = 2 + draw(3);
    if (draw(6) == 0)
        return xasprintf("count: %d", count);
    if (memory_percent > 100 && draw(2) == 0)
        return xasprintf("count: %d, requests: {memory: %dGi}, limits: {memory: %dGi}", count,
                         memory, memory + draw(12));
    if (draw(3) == 0)
        return xasprintf("count: %d, limits: {memory: %d%%}", count, 5 * memory);
    return xasprintf("count: %d, limits: {memory: %dGi, compute: %d}", count, memory, compute);
}

/* What cannot be edited follows from the name: a quarter of them are in gangs of two. */
static char *draw_spec(int name, const char *kind)
{
    auto_free char *drawn = draw_amounts();
    auto_free char *amounts = xasprintf(
        "%s%s", drawn, memory_percent > 100 && name % 5 != 3 ? ", onPreempt: Suspend" : "");

    if (with_remote && name % 4 != 0 && name % 6 != 5)
        return xasprintf("{%s, priorityClassName: p%d, locality: %s, selector: {mixedModels: %s}}",
                         drawn, name % 3, name % 2 ? "Remote" : "Any", name < 7 ? "true" : "false");
    if (name % 4 == 0)
        return xasprintf("{%s, priorityClassName: p1, gang: {name: %s, size: 2}}", amounts, kind);
    return xasprintf("{%s, priorityClassName: p%d}", amounts, name % 3);
}

static void keep_terms(struct world *world)
{
    if (memory_percent > 100)
        world_edit(world, "GPUPool", "default",
                   "spec: {oversubscription: {memoryPercent: %d, hostMemory: 7Gi, "
                   "defaultMemoryRequestPercent: %d}}",
                   (int)memory_percent, draw(2) ? 100 : 40);
}

/* Each agent confirms, fails or stays silent. */
static void play_agents(struct world *world)
{
    for (size_t i = 0; memory_percent > 100 && i < ARRAY_SIZE(nodes); i++) {
        int mood = draw(8);

        if (mood < 6)
            world_answer_suspensions(world, nodes[i], mood == 0 ? "it cannot be" : NULL);
        if (mood == 1)
            world_edit(world, "GPUNode", nodes[i], "status: {hostHeldMiB: %d}", 3072 * draw(3));
    }
}

static void edit_pool(struct world *world, const char *node)
{
    static const char *const modes[] = {"Physical", "Virtual", "Auto"};
    static const char *const states[] = {"Cordoned", "Draining", "Active"};
    int kind = draw(6), card = draw(2), choice = draw(3);

    if (kind == 0)
        world_put(world, "GPUPool", "default", "spec: {mode: %s}", modes[choice]);
    else if (kind == 1)
        world_put(world, "GPUPool", "default", "spec: {overrides: [{node: %s, state: %s}]}", node,
                  states[choice]);
    else if (kind < 5)
        world_put(
            world, "GPUPool", "default",
            "spec: {overrides: [{node: %s, gpu: %d, mode: %s}, {node: b, gpu: 1, state: %s}]}",
            node, card, modes[choice], states[kind - 2]);
    else
        world_put(world, "GPUPool", "default", "spec: {}");
    keep_terms(world);
}

static void edit_health(struct world *world, const char *node)
{
    static const char *const healths[] = {
        "lost: true", "problem: sick", "lost: false, problem: null", "lost: false, problem: null",
        "lost: false, problem: null"};

    world_edit_card(world, node, 0, healths[draw(ARRAY_SIZE(healths))]);
}

/* Every other run leaves the pool and the cards alone, and so fills up further. */
static void act(struct world *world)
{
    static const char *const constraints[] = {"", "", "nodeSelector: {host: b}",
                                              "resources: {requests: {cpu: '3'}}"};
    const char *namespace = draw(2) ? "ns" : "capped", *node = nodes[draw(3)];
    int number = draw(NAMES), action = draw(world_seed % 2 ? 20 : 17);
    auto_free char *name = xasprintf("%s/n%d", namespace, number);
    auto_free char *claim = xasprintf("n%d", draw(NAMES));
    auto_free char *spec = draw_spec(number, action < 3 ? "claims" : "pods");
    const struct pod *pod = world_find_pod(world, name);
    const struct host *host = map_get(&world->cluster.hosts, node);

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
    } else if (action == 13 || action == 17) {
        world_edit(world, "GPUNode", node, "status: {observedGeneration: %lld, occupied: [%s]}",
                   (long long)host->generation, action == 17 && draw(2) ? "a-0, b-0" : "");
    } else if (action == 18) {
        edit_pool(world, node);
    } else if (action == 19) {
        edit_health(world, node);
    } else if (action == 14) {
        world->now_ms += 100000;
    } else if (action == 15) {
        world_put(world, "GPUQuota", "ns/q", "spec: {guaranteed: {memory: %dGi}, weight: %d}",
                  8 * draw(5), 1 + draw(3));
    } else {
        world_restart(world);
    }
}

static int resumptions_seen, failures_seen, moves_seen;

static bool is_overfull(const struct whatif *whatif, const struct grant *victim,
                        const struct decision *decision)
{
    const struct cluster *cluster = whatif->cluster;

    vec_foreach(card, &victim->host->cards)
        if (booking_fit(&card->planned, card->gpu, 100, memory_percent) != CARD_FITS)
            return true;
    vec_foreach(account, &victim->tenant->accounts)
        if (!usage_within(&account->planned, &account->quota->max))
            return true;
    vec_foreach(entry, &whatif->log)
        if (entry->added && grant_is_reserved(entry->grant) && !hostmem_bears(entry->grant, NULL))
            return true;
    vec_foreach(plan, &decision->plans) {
        const struct claim *claim = cluster_claim_of(cluster, plan->parts.items);
        const struct pod *pod =
            claim->container ? cluster_owner_of(cluster, claim) : queue_first_pod(cluster, claim);

        if (!plan->legs && nodefit_room(cluster, pod, plan->host, VIEW_PLANNED) != NODE_FITS)
            return true;
    }
    return false;
}

static int victims_seen;

/* Offers the books one more claim, and looks at whom it would preempt: each is of a lower priority
 * or borrowed, and if any one of them stayed, something would be overfull. */
static void check_victims(struct world *world)
{
    struct cluster *cluster = &world->cluster;
    auto_free char *spec = draw_spec(1 + draw(2), "probe");

    world_claim(world, "probe", spec);
    queue_set_claim(cluster, "ns/probe", world_find_claim(world, "probe"));
    struct pointers party = decide_party(cluster, map_get(&cluster->waiting_claims, "ns/probe"));
    struct decision decision = {0};
    struct whatif whatif = {.cluster = cluster};

    decide(cluster, &party, AIM_GRANT, world->now_ms, &decision);
    vacate_suppose(&whatif, &decision.moves);
    moves_seen += decision.moves.count > 0;
    vec_foreach(item, &decision.victims) {
        const struct grant *victim = *item;
        bool own = text_equal(victim->tenant->name, "ns");

        assert_true(own ? victim->parts.items->own_priority <
                              decision.plans.items->parts.items->own_priority
                        : !rank_is_protected(cluster, victim));
        whatif_set_leaving(&whatif, *item, true);
    }
    vec_foreach(plan, &decision.plans)
        whatif_enter(&whatif, plan, ASSIGNMENT_RESERVED, NULL);
    vec_foreach(victim, &decision.victims) {
        struct pointers unit = grant_unit(cluster, *victim);
        size_t mark = whatif.log.count;
        bool needed = false;

        assert_false(is_overfull(&whatif, *victim, &decision));
        vec_foreach(member, &unit)
            whatif_set_leaving(&whatif, *member, false);
        vec_foreach(member, &unit)
            needed |= is_overfull(&whatif, *member, &decision);
        assert_true(needed);
        whatif_undo_to(&whatif, mark);
        vec_done(&unit);
        victims_seen++;
    }
    whatif_done(&whatif);
    decision_done(&decision);
    vec_done(&party);
    world_delete(world, "GPUClaim", "probe");
}

static int64_t count_edits(const struct cluster *cluster)
{
    const struct host *host;
    int64_t edits = 0;

    map_foreach(host, cursor, &cluster->hosts)
        edits += host->revision;
    return edits;
}

/* With demand unchanged, and every waiter tried afresh, edits and evictions come to an end. */
static void come_to_rest(struct world *world)
{
    for (int passes = 0;; passes++) {
        int64_t edits = count_edits(&world->cluster);

        assert_in_range(passes, 0, 20);
        world->cluster.rules_epoch++;
        for (size_t i = 0; memory_percent > 100 && i < ARRAY_SIZE(nodes); i++)
            world_answer_suspensions(world, nodes[i], NULL);
        world_settle(world);
        if (edits == count_edits(&world->cluster))
            return;
    }
}

/* Long enough for every waiter to be refreshed. */
static void let_time_pass(struct world *world)
{
    world_settle(world);
    world->now_ms += 5000;
    int64_t end_ms = world->now_ms + 600000;
    for (int64_t next_ms; (next_ms = round_run(&world->cluster, world->now_ms)) &&
                          next_ms <= world->now_ms + 5000;) {
        assert_true(world->now_ms < end_ms); /* else waiters wake each other for ever */
        world_settle(world);
        world->now_ms = next_ms > world->now_ms ? next_ms : world->now_ms;
    }
    world_settle(world);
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
    assert_int_equal(map_count(&world->cluster.histories) + map_count(&world->cluster.preempted) +
                         world->cluster.holding.count + world->cluster.suspending.count,
                     0);
}

static void set_up(struct world *world)
{
    for (int priority = 0; priority < 3; priority++) {
        auto_free char *name = xasprintf("p%d", priority);
        world_put(world, "PriorityClass", name, "value: %d", priority);
    }
    world_add_node(world, "a", 2, 16);
    world_add_node(world, "b", 2, 24);
    world_add_node(world, "c", 1, 16);
    world_put(world, "GPUQuota", "capped/q", "spec: {max: {memory: %dMi}}", QUOTA_MIB);
    if (world_seed % 3 == 0) {
        world_put(world, "PriorityClass", "p2", "value: 2, preemptionPolicy: Never");
        world_put(world, "GPUQuota", "capped/cap", "spec: {maxPriority: 0}");
        world_put(world, "PodDisruptionBudget", "capped/b",
                  "spec: {selector: {}}, status: {disruptionsAllowed: 1}");
    }
    keep_terms(world);
}

/* What a crash would leave is within the quota too. */
static void check_stored_quota(const struct cluster *cluster)
{
    const struct host *host;
    struct map seen = {0};
    int64_t mib = 0;

    map_foreach(host, cursor, &cluster->hosts) {
        vec_foreach(part, &host->gpunode->assignments) {
            auto_free char *place = xasprintf("%s/%d", part->claim_uid, (int)part->leg.first);

            if (!text_equal(part->namespace, "capped") || part->state == ASSIGNMENT_RESERVED)
                continue;
            if (map_put(&seen, place, (void *)host)) /* a claim on the move can use only one */
                continue;
            vec_foreach(allocation, &part->allocations)
                mib += larger(allocation->portion.memory_limit_mib, allocation->held_mib);
        }
    }
    map_done(&seen, NULL);
    assert_in_range(mib, 0, QUOTA_MIB);
}

/* A controller that dies between two nodes' writes, and a server that dies. */
static void disturb_remote(struct world *world)
{
    const struct host *host = map_get(&world->cluster.hosts, nodes[draw(3)]);

    if (draw(4) == 0 && host->grants.count && server_of(host->grants.items[0])) {
        auto_free char *key = xstrdup(server_of(host->grants.items[0])->meta.key);

        world_delete(world, "Pod", key);
    }
    if (draw(4) == 0) {
        world->unwritable = nodes[draw(3)];
        world_settle(world);
        check_stored_quota(&world->cluster);
        world->unwritable = NULL;
        world_restart(world);
    }
}

static void take_step(struct world *world)
{
    inspection.step_began_ms = ++world->now_ms;
    buffer_done(&world->events);
    world->evictions_refused = draw(3) == 0;
    world->scheduler_off = draw(4) == 0;
    play_agents(world);
    for (int burst = draw(3); burst >= 0; burst--)
        act(world);

    /* A controller that decides, cannot write, and dies. */
    if (draw(8) == 0) {
        world->writes_fail = true;
        world_settle(world);
        world->writes_fail = false;
        world_restart(world);
    }
    if (with_remote)
        disturb_remote(world);
    let_time_pass(world);
    if (with_remote)
        world_answer_orders(world);
    resumptions_seen += strstr(buffer_text(&world->events), " Resumed") != NULL;
    failures_seen += strstr(buffer_text(&world->events), "since it cannot be") != NULL;
}

static void run_seeds(int64_t percent)
{
    inspection.memory_percent = memory_percent = percent;
    for (world_seed = FIRST_SEED; world_seed < FIRST_SEED + SEEDS; world_seed++) {
        auto_world struct world *world = world_new();

        memset(inspection.running, 0, sizeof inspection.running);
        seed = (uint64_t)world_seed;
        set_up(world);
        for (int step = 0; step < STEPS; step++) {
            take_step(world);
            inspect(&inspection, world);
            check_victims(world);
        }
        come_to_rest(world);
        empty_out(world);
    }
}

TEST(the_invariants_hold_after_every_step)
{
    run_seeds(100);
    assert_true(victims_seen > SEEDS);
    assert_true(inspection.switches >= SEEDS / 4 && inspection.ousters >= SEEDS / 4);
    assert_true(moves_seen >= SEEDS / 4);
}

TEST(they_hold_where_claims_spill_and_are_suspended)
{
    run_seeds(150);
    assert_true(inspection.spills > SEEDS);
    assert_true(resumptions_seen >= SEEDS / 4 && failures_seen >= SEEDS / 10);
}

TEST(they_hold_where_claims_are_remote)
{
    with_remote = true;
    run_seeds(100);
    assert_true(inspection.spans > SEEDS && inspection.extensions >= SEEDS / 4);
}

static int name_failed_seed(void **state __attribute__((unused)))
{
    if (world_seed < FIRST_SEED + SEEDS)
        printf("to repeat it, compile with -DFIRST_SEED=%d -DSEEDS=1\n", world_seed);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_invariants_hold_after_every_step, name_failed_seed),
        cmocka_unit_test_teardown(they_hold_where_claims_spill_and_are_suspended, name_failed_seed),
        cmocka_unit_test_teardown(they_hold_where_claims_are_remote, name_failed_seed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
