/* Seeded runs of arrivals, departures, edits, overrides, faults of cards, failed writes and
 * restarts, in a plain pool, in one that oversells and suspends, and with remote claims, with the
 * invariants checked after every step. */

#include "controller/core/books.h"
#include "controller/core/cardfit.h"
#include "controller/core/decide.h"
#include "controller/core/hold.h"
#include "controller/core/hostmem.h"
#include "controller/core/nodefit.h"
#include "controller/core/ouster.h"
#include "controller/core/overrides.h"
#include "controller/core/resume.h"
#include "controller/core/round.h"
#include "controller/core/server.h"
#include "controller/core/vacate.h"
#include "controller/core/world_testing.h"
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
static int64_t step_began_ms;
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

static int spills_seen, resumptions_seen, failures_seen;

/* The running sums equal a fresh count, and that is within the card, now and as planned. */
static void check_cards(const struct host *host)
{
    struct assignments all = {0}, staying = {0};
    int64_t spill_mib = 0;

    vec_foreach(item, &host->grants) {
        const struct grant *grant = *item;

        assert_int_equal(grant->leaving, grant->parts.items->preemption.since_ms != 0);
        vec_foreach(part, &grant->parts) {
            *vec_add(&all) = *part;
            if (!grant->leaving)
                *vec_add(&staying) = *part;
        }
    }
    vec_foreach(card, &host->cards) {
        struct booking booked = ledger_booking(&all, card->gpu->uuid);
        struct booking planned = ledger_plan(&staying, card->gpu->uuid);
        struct booking stored = ledger_booking(&host->gpunode->assignments, card->gpu->uuid);

        spill_mib += booking_spill_mib(&booked, card->gpu);
        assert_memory_equal(&booked, &card->booked, sizeof booked);
        assert_memory_equal(&planned, &card->planned, sizeof planned);
        assert_int_equal(booking_fit(&booked, card->gpu, 100, memory_percent), CARD_FITS);
        assert_int_equal(booking_fit(&planned, card->gpu, 100, memory_percent), CARD_FITS);
        assert_int_equal(booking_fit(&stored, card->gpu, 100, memory_percent), CARD_FITS);
    }
    assert_in_range(ledger_spill_mib(&all, &host->gpunode->inventory), 0, hostmem_budget_mib(host));
    assert_in_range(spill_mib, 0, hostmem_budget_mib(host));
    spills_seen += spill_mib > 0;
    vec_done(&all);
    vec_done(&staying);
}

static int switches_seen, ousters_seen, moves_seen;

/* The stored settings are what the pool orders, and a card that carries a mode which it is not kept
 * for is closed. */
static void check_settings(const struct host *host)
{
    int64_t movable = 0;

    assert_true(card_settings_equal(&host->settings, &host->gpunode->settings));
    vec_foreach(card, &host->cards) {
        struct setting ordered = overrides_order(host, card->gpu);
        int64_t misfits = ordered.kept_for == MODE_PHYSICAL  ? card->booked.virtual
                          : ordered.kept_for == MODE_VIRTUAL ? card->booked.physical
                                                             : 0;

        assert_int_equal(card->setting.state, ordered.state);
        assert_int_equal(card->setting.kept_for, ordered.kept_for);
        assert_int_equal(card->setting.lost_ms != 0, card->gpu->lost);
        assert_int_equal(card->setting.step == SWITCH_EMPTYING, misfits > 0);
        if (card->setting.step == SWITCH_CONFIRMING) {
            assert_int_equal(card->booked.physical + card->booked.virtual, 0);
            switches_seen++;
        }
    }
    vec_foreach(grant, &host->grants)
        movable += grant_is_movable(*grant);
    assert_int_equal(host->movable, movable);
}

/* In this step. */
static bool has_resumed(const struct world *world, const struct grant *grant)
{
    auto_free char *event =
        xasprintf("%s/%s Resumed", grant->tenant->name, grant->parts.items->claim);

    return strstr(buffer_text(&world->events), event) != NULL;
}

/* A closed card has no newcomer and no reservation, and only a budget keeps a claim on one that it
 * must leave. */
static void check_grant(const struct world *world, const struct grant *grant)
{
    vec_foreach(card, &grant->host->cards)
        if (grant_is_on(grant, card->gpu->uuid) && !card_is_open(grant->host, card))
            assert_true(
                !grant_is_reserved(grant) &&
                (grant->parts.items->bound_ms < step_began_ms || has_resumed(world, grant)));
    if (grant_is_suspended(grant) || grant->keeps_pods)
        assert_true(grant_is_suspendable(grant) && (grant->keeps_pods || grant_has_holders(grant)));
    if (ouster_of(grant).cause != OUSTER_NONE) {
        assert_true(grant_is_reserved(grant) ||
                    (world->evictions_refused && grant_has_holders(grant)));
        ousters_seen++;
    }
}

static void check_node(const struct host *host)
{
    int64_t all = 0, bound = 0;

    vec_foreach(item, &host->pods) {
        const struct pod *pod = *item;

        all += resources_get(&pod->requests, "cpu");
        bound += pod->node ? resources_get(&pod->requests, "cpu") : 0;
    }
    assert_int_equal(resources_get(&host->requested, "cpu"), all);
    assert_in_range(bound, 0, 8000);
}

static void check_quotas(const struct tenant *tenant)
{
    vec_foreach(account, &tenant->accounts) {
        struct account fresh = *account;

        quota_recount(tenant, &fresh);
        assert_memory_equal(&fresh.used, &account->used, sizeof fresh.used);
        assert_memory_equal(&fresh.planned, &account->planned, sizeof fresh.planned);
        assert_true(usage_within(&fresh.used, &account->quota->max));
        assert_true(usage_within(&fresh.planned, &account->quota->max));
    }
}

static void check_pod(const struct cluster *cluster, const struct pod *pod)
{
    const struct grant *grant = books_grant_of_pod(cluster, pod);
    const struct handle *handle = cluster_handle_of(cluster, pod);

    if (pod->server) {
        assert_true(grant_has_holders(server_leg(cluster, pod->meta.key)));
        return;
    }
    assert_in_range(multimap_get(&cluster->grants_by_pod, pod->meta.uid)->count, 0, 1);
    if (handle && handle->node)
        assert_string_equal(handle->node,
                            grant && !grant_is_reserved(grant) ? grant_place(grant) : "no grant");
    if (!grant || grant_is_reserved(grant))
        assert_non_null(queue_wait_of_pod(cluster, pod));
    else if (grant->parts.items->state == ASSIGNMENT_BOUND)
        assert_true(handle && handle->node);
}

static int spans_seen, extensions_seen;

static void check_client(const struct grant *lead, const struct holder *holder, int64_t cards)
{
    const struct pod *pod =
        cluster_pod(lead->cluster, lead->tenant->name, holder->pod, holder->pod_uid);
    const struct host *host = map_get(&lead->cluster->hosts, pod->node);

    if (!host || !servers_are_ready(lead))
        return;
    const struct client_order *order =
        remote_find_client(&host->gpunode->orders, pod->meta.namespace, holder->handle);
    assert_null(order->waits);
    vec_foreach(server, &order->servers)
        cards -= (int64_t)server->gpus.count;
    assert_int_equal(cards, 0);
}

/* They are whole, agree, have distinct cards of the right models, and serve just their pods. */
static void check_legs(const struct grant *lead, const struct claim *claim)
{
    const struct assignment *first = lead->parts.items;
    auto_legs struct legs legs = legs_held(lead);
    auto_strings struct strings cards = {0};

    vec_foreach(leg, &legs) {
        const struct assignment *part = (*leg)->parts.items;

        assert_false(leg_is_stranded(*leg));
        assert_int_equal(part->state, first->state);
        assert_int_equal(part->holders.count, first->holders.count);
        assert_int_equal(part->leg.first, cards.count);
        assert_int_equal(server_of(*leg) != NULL, part->holders.count && !grant_is_reserved(*leg) &&
                                                      !server_is_shut_out(*leg));
        vec_foreach(allocation, &part->allocations) {
            assert_false(strings_contain(&cards, allocation->gpu));
            assert_true(part->leg.mixed ||
                        text_equal(allocation->model, first->allocations.items->model));
            strings_add(&cards, allocation->gpu);
        }
        extensions_seen += !text_equal(part->grant, first->grant);
    }
    spans_seen += legs.count > 1;
    if ((int64_t)cards.count != claim_spec_count(&claim->spec) && first->state == ASSIGNMENT_BOUND)
        assert_non_null(queue_wait_of_claim(lead->cluster, claim));
    vec_foreach(holder, &first->holders)
        if (!grant_is_reserved(lead))
            check_client(lead, holder,
                         smaller((int64_t)cards.count, claim_spec_count(&claim->spec)));
}

static void check_claim(const struct cluster *cluster, const struct claim *claim)
{
    size_t grants = multimap_get(&cluster->grants_by_claim, claim->meta.uid)->count;
    const struct grant *grant = books_grant_of_claim(cluster, claim->meta.uid);
    auto_legs struct legs legs = grant ? legs_all(grant) : (struct legs){0};

    assert_int_equal(grants, legs.count);
    assert_true(grants || queue_wait_of_claim(cluster, claim));
    if (grant && grant_is_remote(grant))
        check_legs(grant, claim);
    if (grant && grant_is_suspended(grant) && !grant->leaving &&
        !grant_lost_a_claim(cluster, grant))
        assert_non_null(queue_wait_of_claim(cluster, resume_lead(cluster, grant)));
}

/* The queue tries only some waiters after a change. A try of every one must find nothing more. */
static void check_waiter(struct world *world, struct waiter *waiter)
{
    struct cluster *cluster = &world->cluster;
    struct usage capacity = order_capacity(cluster);
    struct pointers party = decide_party(cluster, waiter);
    auto_cleanup(decision_done) struct decision decision = {0};
    auto_whatif struct whatif holds = {.cluster = cluster};

    hold_suppose(&holds, party.items[0], &capacity);
    decide(cluster, &party, AIM_GRANT, world->now_ms, &decision);
    vec_done(&party);
    if (decision.plans.count || decision.moves.count)
        fail_msg("seed %d: %s could be served with %zu victims, and waits: %s", world_seed,
                 waiter->key, decision.victims.count, waiter->wait.message);
}

/* The index is a cache. Its outlines must be as if drawn now, and hide no node that has room. */
static void check_ranking(struct cluster *cluster, const struct claim *claim)
{
    const struct pod *pod = claim->container ? cluster_owner_of(cluster, claim) : NULL;
    const struct ranking *ranking = ranking_for(cluster, claim, pod);
    struct rankings *rankings = &cluster->rankings;
    struct need need = {claim, STAGE_ALWAYS};
    struct demand demand = {.needs = {&need, 1}, .pod = pod};
    auto_cleanup(trial_done) struct trial trial;
    bool is_resident = pod && map_get(&cluster->residences, pod->meta.uid);

    trial_init(&trial, cluster, &demand);
    for (size_t i = 0; i < rankings->outlines.count; i++) {
        struct outline *outline = &rankings->outlines.items[i];

        outline_refresh(outline, &rankings->mix);
        assert_int_equal(outline->waste, packing_waste(&rankings->mix, outline));
        assert_int_equal(ranking->merits[i],
                         packing_merit(&rankings->mix, outline, &ranking->shape, NULL));
        if (!is_resident && trial_run(&trial, outline->host, LEVEL_ROOM) &&
            nodefit_room(cluster, pod, outline->host, VIEW_NOW) == NODE_FITS)
            assert_int_not_equal(ranking->merits[i], MERIT_NONE);
    }
}

static int count_members(const struct cluster *cluster, const char *gang,
                         enum assignment_state state)
{
    const struct pointers *members = multimap_get(&cluster->grants_by_gang, gang);
    int count = 0;

    vec_foreach(member, members)
        count += ((const struct grant *)*member)->parts.items->state == state;
    return count;
}

static const char *const gangs[] = {"ns/claims", "ns/pods", "capped/claims", "capped/pods"};

/* A gang may lose members to their own deletion. But it starts whole, on distinct cards. */
static void check_gang(const struct world *world, const char *gang, int *running)
{
    const struct cluster *cluster = &world->cluster;
    const struct pointers *members = multimap_get(&cluster->grants_by_gang, gang);
    int bound = count_members(cluster, gang, ASSIGNMENT_BOUND);

    vec_foreach(item, members) {
        const struct assignment *member = ((const struct grant *)*item)->parts.items;

        if (member->state == ASSIGNMENT_BOUND && member->bound_ms >= step_began_ms)
            assert_true(*running > 0 || bound > 1 || has_resumed(world, *item));
    }
    *running = bound;
    vec_foreach(a, members) {
        for (void *const *b = members->items; b < a; b++) {
            const struct grant *first = *a, *second = *b;

            if (first->leaving != second->leaving) {
                const struct grant *staying = first->leaving ? second : first,
                                   *going = first->leaving ? first : second;
                assert_true(staying->parts.items->bound_ms >=
                            going->parts.items->preemption.since_ms);
            } else if (!first->leaving) {
                vec_foreach(allocation, &first->parts.items->allocations)
                    assert_false(grant_is_on(second, allocation->gpu));
            }
        }
    }
}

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

static void check(struct world *world, int *running)
{
    const struct cluster *cluster = &world->cluster;
    const struct tenant *tenant;
    const struct host *host;
    const struct pod *pod;
    const struct claim *claim;
    struct waiter *waiter;

    map_foreach(tenant, cursor, &cluster->tenants)
        check_quotas(tenant);
    map_foreach(host, cursor, &cluster->hosts) {
        check_cards(host);
        check_settings(host);
        vec_foreach(grant, &host->grants)
            check_grant(world, *grant);
        check_node(host);
    }
    map_foreach(pod, cursor, &cluster->pods)
        check_pod(cluster, pod);
    map_foreach(claim, cursor, &cluster->claims) {
        check_claim(cluster, claim);
        check_ranking(&world->cluster, claim);
    }
    for (size_t i = 0; i < ARRAY_SIZE(gangs); i++)
        check_gang(world, gangs[i], &running[i]);
    map_foreach(waiter, cursor, &cluster->waiting_claims)
        check_waiter(world, waiter);
    map_foreach(waiter, cursor, &cluster->waiting_pods)
        check_waiter(world, waiter);
    check_victims(world);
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
    step_began_ms = ++world->now_ms;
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
    memory_percent = percent;
    for (world_seed = FIRST_SEED; world_seed < FIRST_SEED + SEEDS; world_seed++) {
        auto_world struct world *world = world_new();
        int running[ARRAY_SIZE(gangs)] = {0};

        seed = (uint64_t)world_seed;
        set_up(world);
        for (int step = 0; step < STEPS; step++) {
            take_step(world);
            check(world, running);
        }
        come_to_rest(world);
        empty_out(world);
    }
}

TEST(the_invariants_hold_after_every_step)
{
    run_seeds(100);
    assert_true(victims_seen > SEEDS);
    assert_true(switches_seen >= SEEDS / 4 && ousters_seen >= SEEDS / 4);
    assert_true(moves_seen >= SEEDS / 4);
}

TEST(they_hold_where_claims_spill_and_are_suspended)
{
    run_seeds(150);
    assert_true(spills_seen > SEEDS);
    assert_true(resumptions_seen >= SEEDS / 4 && failures_seen >= SEEDS / 10);
}

TEST(they_hold_where_claims_are_remote)
{
    with_remote = true;
    run_seeds(100);
    assert_true(spans_seen > SEEDS && extensions_seen >= SEEDS / 4);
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
