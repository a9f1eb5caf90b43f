#include "controller/core/books.h"
#include "controller/core/world_testing.h"

#define SLICE(gib, class) "{limits: {memory: " #gib "Gi}, priorityClassName: " #class "}"
#define WHOLE(class) "{priorityClassName: " #class "}"
#define MEMBER(class, name, size) \
    "{priorityClassName: " #class ", gang: {name: " #name ", size: " #size "}}"

/* Node a, with cards of 16 GiB. */
static struct world *pool_of(int cards)
{
    struct world *world = world_new();

    world_add_node(world, "a", cards, 16);
    world_put(world, "PriorityClass", "low", "value: 1");
    world_put(world, "PriorityClass", "mid", "value: 2");
    world_put(world, "PriorityClass", "high", "value: 3");
    world_put(world, "PriorityClass", "polite", "value: 4, preemptionPolicy: Never");
    return world;
}

static void run(struct world *world, const char *name, const char *spec)
{
    world->now_ms++;
    world_pod(world, name, spec, "");
    world_settle(world);
}

/* The names of the pods that have their cards, with no namespace, in the order of their creation.
 */
static const char *running(struct world *world)
{
    static char result[256];
    auto_buffer struct buffer names = {0};
    const struct pod *pod;

    world_settle(world);
    map_foreach(pod, cursor, &world->cluster.pods)
        if (pod->node)
            buffer_printf(&names, "%s%s", names.length ? " " : "", pod->meta.name);
    text_copy(result, sizeof result, names.data);
    return result;
}

struct arrival {
    const char *name, *spec;
};

static const struct row {
    const char *rule;
    int cards;
    const char *pool, *quota; /* the quota is of the namespace "team" */
    struct arrival pods[7];
    const char *running;
} rows[] = {
    {"a higher priority preempts", 1, .pods = {{"l", WHOLE(low)}, {"h", WHOLE(high)}}, "h"},
    {"an equal one does not", 1, .pods = {{"a", WHOLE(mid)}, {"b", WHOLE(mid)}}, "a"},
    {"nor one that never preempts", 1, .pods = {{"l", WHOLE(low)}, {"p", WHOLE(polite)}}, "l"},
    {"free room comes first", 2, .pods = {{"l", WHOLE(low)}, {"h", WHOLE(high)}}, "l h"},
    {"the fewest victims", 1,
     .pods = {{"s", SLICE(2, low)},
              {"big", SLICE(8, low)},
              {"t", SLICE(3, low)},
              {"u", SLICE(3, low)},
              {"h", SLICE(7, high)}},
     "s t u h"},
    {"but the lowest priority before that", 1,
     .pods =
         {{"m", SLICE(8, mid)}, {"s", SLICE(4, low)}, {"t", SLICE(4, low)}, {"h", SLICE(7, high)}},
     "m h"},
    {"no needless victim", 1,
     .pods = {{"s", SLICE(2, low)}, {"m", SLICE(14, mid)}, {"h", SLICE(7, high)}}, "s h"},
    {"the cheapest card", 2,
     .pods =
         {{"s", SLICE(8, low)}, {"t", SLICE(8, low)}, {"w", SLICE(16, low)}, {"h", WHOLE(high)}},
     "s t h"},
    {"the youngest of equals", 2,
     .pods = {{"old", WHOLE(low)}, {"young", WHOLE(low)}, {"h", WHOLE(high)}}, "old h"},
    {"one victim on two cards is one", 4,
     .pods = {{"s", WHOLE(low)},
              {"t", WHOLE(low)},
              {"pair", "{count: 2, priorityClassName: low}"},
              {"h", "{count: 2, priorityClassName: high}"}},
     "s t h"},
    {"nobody if it still would not fit", 1,
     .pods = {{"l", SLICE(4, low)}, {"p", SLICE(8, polite)}, {"h", SLICE(9, high)}}, "l p"},
    {"nobody before minRuntime", 1, "minRuntime: 1m",
     .pods = {{"l", WHOLE(low)}, {"h", WHOLE(high)}}, "l"},
    {"a pool caps priorities", 1, "maxPriority: 1",
     .pods = {{"l", WHOLE(low)}, {"team/h", WHOLE(high)}}, "l"},
    {"but not within a namespace", 1, "maxPriority: 1",
     .pods = {{"l", WHOLE(low)}, {"h", WHOLE(high)}}, "h"},
    {"where the lowest still goes first", 2, "maxPriority: 1",
     .pods = {{"l", WHOLE(low)}, {"m", WHOLE(mid)}, {"h", WHOLE(high)}}, "m h"},
    {"nobody preempts for one that holds the card", 1,
     .pods = {{"a", SLICE(8, low)},
              {"b", SLICE(8, low)},
              {"p", SLICE(12, polite)},
              {"m", SLICE(1, mid)}},
     "a b"},
    {"no card is held behind another team's guarantee",
     2,
     .quota = "guaranteed: {memory: 1Gi}",
     {{"team/t", SLICE(1, low)},
      {"big", "{count: 2, priorityClassName: high}"},
      {"s", SLICE(1, low)}},
     "t s"},
    {"one that would be protected passes a hold",
     1,
     .quota = "guaranteed: {memory: 4Gi}",
     {{"team/l", SLICE(5, low)}, {"big", WHOLE(polite)}, {"team/m", SLICE(4, mid)}},
     "l m"},
    {"a gang's choosiest member is placed first", 2,
     .pods = {{"a", MEMBER(low, g, 2)},
              {"b", "{gang: {name: g, size: 2}, selector: {uuids: [a-0]}}"}},
     "a b"},
    {"a quota's cap comes first",
     1,
     "maxPriority: 1",
     "maxPriority: 2",
     {{"l", WHOLE(low)}, {"team/h", WHOLE(high)}},
     "h"},
    {"a guarantee protects",
     1,
     .quota = "guaranteed: {memory: 16Gi}",
     {{"team/l", WHOLE(low)}, {"h", WHOLE(high)}},
     "l"},
    {"only as far as it goes",
     2,
     .quota = "guaranteed: {memory: 16Gi}",
     {{"team/old", WHOLE(low)}, {"team/new", WHOLE(low)}, {"h", WHOLE(high)}, {"i", WHOLE(high)}},
     "old h"},
    {"and reclaims from any priority",
     1,
     .quota = "guaranteed: {compute: 100}",
     {{"h", WHOLE(high)}, {"team/l", WHOLE(low)}},
     "l"},
    {"but not beyond itself",
     1,
     .quota = "guaranteed: {memory: 15Gi}",
     {{"h", WHOLE(high)}, {"team/l", WHOLE(low)}},
     "h"},
    {"a full quota gives way to its own higher priority",
     2,
     .quota = "max: {claims: 1}",
     {{"team/l", WHOLE(low)}, {"team/h", WHOLE(high)}},
     "h"},
    {"and never to a neighbour's cost",
     1,
     .quota = "max: {memory: 8Gi}",
     {{"l", SLICE(8, low)}, {"team/a", SLICE(8, high)}, {"team/b", SLICE(8, high)}},
     "l a"},
    {"a gang waits for its members", 2, .pods = {{"a", MEMBER(low, g, 2)}}, ""},
    {"and for room for all", 2,
     .pods = {{"l", WHOLE(low)}, {"a", MEMBER(low, g, 2)}, {"b", MEMBER(low, g, 2)}}, "l"},
    {"two gangs do not share out the cards", 3,
     .pods = {{"a", MEMBER(low, g, 2)},
              {"x", MEMBER(low, h, 2)},
              {"b", MEMBER(low, g, 2)},
              {"y", MEMBER(low, h, 2)}},
     "a b"},
    {"a gang preempts for all", 2,
     .pods = {{"l", WHOLE(low)},
              {"m", WHOLE(mid)},
              {"a", MEMBER(high, g, 2)},
              {"b", MEMBER(high, g, 2)}},
     "a b"},
    {"or for none", 2,
     .pods = {{"l", WHOLE(low)},
              {"p", WHOLE(polite)},
              {"a", MEMBER(high, g, 2)},
              {"b", MEMBER(high, g, 2)}},
     "l p"},
    {"and goes whole", 2,
     .pods = {{"a", MEMBER(low, g, 2)}, {"b", MEMBER(low, g, 2)}, {"h", SLICE(1, high)}}, "h"},
    {"one protected member shields no gang",
     2,
     .quota = "guaranteed: {memory: 16Gi}",
     {{"team/a", MEMBER(low, g, 2)}, {"team/b", MEMBER(low, g, 2)}, {"h", WHOLE(high)}},
     "h"},
    {"a protected claim gives way to its own, if that is protected",
     1,
     .quota = "guaranteed: {memory: 16Gi}",
     {{"team/l", SLICE(8, low)}, {"team/h", WHOLE(high)}},
     "h"},
    {"and not if that would borrow",
     1,
     .quota = "guaranteed: {memory: 8Gi}",
     {{"team/l", SLICE(8, low)}, {"team/h", WHOLE(high)}},
     "l"},
    {"what was reclaimed stays protected behind a larger claim",
     1,
     .quota = "guaranteed: {memory: 4Gi}",
     {{"h", WHOLE(high)}, {"team/l", SLICE(4, low)}, {"team/m", SLICE(8, mid)}, {"i", WHOLE(high)}},
     "l m"},
    {"and behind a gang that is not protected",
     2,
     .quota = "guaranteed: {memory: 4Gi}",
     {{"k", SLICE(13, high)},
      {"h", WHOLE(high)},
      {"team/l", SLICE(4, low)},
      {"team/a", "{limits: {memory: 3Gi}, priorityClassName: mid, gang: {name: g, size: 2}}"},
      {"team/b", "{limits: {memory: 3Gi}, priorityClassName: mid, gang: {name: g, size: 2}}"},
      {"i", WHOLE(high)}},
     "k l a b"},
    {"so a single victim is cheaper", 3,
     .pods = {{"l", WHOLE(low)},
              {"a", MEMBER(low, g, 2)},
              {"b", MEMBER(low, g, 2)},
              {"h", WHOLE(high)}},
     "a b h"},
    {"a running gang admits one more alone", 3,
     .pods = {{"a", MEMBER(low, g, 2)}, {"b", MEMBER(low, g, 2)}, {"c", MEMBER(low, g, 2)}},
     "a b c"},
    {"room is held for a large claim", 1,
     .pods = {{"a", SLICE(4, low)}, {"big", WHOLE(low)}, {"b", SLICE(4, low)}}, "a"},
    {"while small ones fill in elsewhere", 2,
     .pods = {{"a", SLICE(10, low)},
              {"b", SLICE(12, low)},
              {"big", WHOLE(low)},
              {"big2", WHOLE(low)},
              {"c", SLICE(4, low)}},
     "a b c"},
    {"but not against a higher priority", 1,
     .pods = {{"a", SLICE(4, low)}, {"big", WHOLE(low)}, {"m", SLICE(4, mid)}}, "a m"},
    {"nor for a gang that can never fit", 1,
     .pods = {{"l", SLICE(1, low)},
              {"a", MEMBER(high, g, 2)},
              {"b", MEMBER(high, g, 2)},
              {"s", SLICE(1, low)}},
     "l s"},
    {"compute can be oversold", 1, "oversubscription: {computePercent: 150}",
     .pods = {{"a", "{limits: {memory: 1Gi, compute: 75}}"},
              {"b", "{limits: {memory: 1Gi, compute: 75}}"},
              {"c", "{limits: {memory: 1Gi, compute: 1}}"}},
     "a b"},
};

TEST(who_runs_follows_the_rules)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        const struct row *row = &rows[i];
        auto_world struct world *world = pool_of(row->cards);

        if (row->pool)
            world_put(world, "GPUPool", "default", "spec: {%s}", row->pool);
        if (row->quota)
            world_put(world, "GPUQuota", "team/q", "spec: {%s}", row->quota);
        for (const struct arrival *pod = row->pods; pod->name; pod++)
            run(world, pod->name, pod->spec);
        if (!text_equal(running(world), row->running))
            fail_msg("%s: \"%s\" run", row->rule, running(world));
    }
}

TEST(idle_capacity_is_shared_by_weight)
{
    auto_world struct world *world = pool_of(8);

    world_put(world, "GPUQuota", "heavy/q", "spec: {weight: 3}");
    world_claim(world, "all", "{count: 8}");
    for (int i = 0; i < 16; i++) {
        auto_free char *name = xasprintf("%s/c%d", i < 8 ? "light" : "heavy", i);
        world_claim(world, name, "{}");
    }
    world_settle(world);
    world_delete(world, "GPUClaim", "all");
    world_settle(world);
    assert_int_equal(((struct tenant *)map_get(&world->cluster.tenants, "heavy"))->planned.claims,
                     6);
    assert_int_equal(((struct tenant *)map_get(&world->cluster.tenants, "light"))->planned.claims,
                     2);
}

TEST(a_pod_that_needs_the_node_preempts_for_that_too)
{
    auto_world struct world *world = pool_of(3);

    world_pod(world, "small", WHOLE(low), "resources: {requests: {cpu: '1'}}");
    world_pod(world, "large", WHOLE(low), "resources: {requests: {cpu: '6'}}");
    world_settle(world);
    world_pod(world, "h", WHOLE(high), "resources: {requests: {cpu: '4'}}");
    assert_string_equal(running(world), "small h");
}

TEST(a_budget_is_spared_if_it_can_be_and_holds_until_the_timeout_if_not)
{
    auto_world struct world *world = pool_of(2);

    world_put(world, "PodDisruptionBudget", "team/b", "spec: {selector: {}}");
    run(world, "team/guarded", WHOLE(low));
    run(world, "m", WHOLE(mid));
    run(world, "h", WHOLE(high));
    assert_string_equal(running(world), "guarded h");

    world->evictions_refused = true;
    run(world, "i", WHOLE(high));
    assert_contains(world_outcome_of_pod(world, "i"), "WaitingForPreemption");
    world->now_ms += POOL_DEFAULT_PREEMPTION_TIMEOUT_MS;
    assert_string_equal(running(world), "h i");
}

TEST(freed_room_is_kept_for_the_preemptor_across_a_restart)
{
    auto_world struct world *world = pool_of(1);

    run(world, "a", SLICE(8, low));
    run(world, "b", SLICE(8, low));
    world->evictions_refused = true;
    run(world, "h", WHOLE(mid));
    run(world, "rival", SLICE(8, mid));
    world_delete(world, "Pod", "a");
    world_restart(world);
    assert_string_equal(running(world), "b");
    world_delete(world, "Pod", "b");
    assert_string_equal(running(world), "h");
}

TEST(a_cancelled_preemptor_lets_its_victims_off)
{
    auto_world struct world *world = pool_of(1);

    run(world, "l", WHOLE(low));
    world->evictions_refused = true;
    run(world, "h", WHOLE(high));
    world_delete(world, "Pod", "h");
    world->evictions_refused = false;
    world->now_ms += POOL_DEFAULT_PREEMPTION_TIMEOUT_MS;
    assert_string_equal(running(world), "l");
}

TEST(a_victim_is_let_off_though_a_lower_claim_had_reserved_what_it_leaves_over)
{
    for (int grows = 0; grows <= 1; grows++) {
        auto_world struct world *world = pool_of(1);

        world_claim(world, "c", SLICE(1, low));
        run(world, "victim", SLICE(15, mid));
        run(world, "user", "c");
        world->evictions_refused = true;
        run(world, "h", SLICE(4, high));
        if (grows)
            world_claim(world, "c", SLICE(4, low));
        else
            world_claim(world, "rider", SLICE(4, low));
        world_settle(world);
        assert_int_equal(
            ((struct host *)map_get(&world->cluster.hosts, "a"))->cards.items->planned.memory_mib,
            grows ? 8192 : 9216);
        world_delete(world, "Pod", "h");
        world_settle(world);
        world->now_ms += POOL_DEFAULT_PREEMPTION_TIMEOUT_MS;
        assert_string_equal(running(world), "victim user");
    }
}

TEST(a_budget_spares_the_victims_beyond_what_it_allows)
{
    auto_world struct world *world = pool_of(2);

    world_put(world, "PodDisruptionBudget", "team/b",
              "spec: {selector: {}}, status: {disruptionsAllowed: 1}");
    run(world, "x", SLICE(8, low));
    run(world, "y", SLICE(8, low));
    run(world, "team/a", SLICE(8, low));
    run(world, "team/b", SLICE(8, low));
    run(world, "h", WHOLE(high));
    assert_string_equal(running(world), "a b h");
}

TEST(a_higher_count_of_an_idle_claim_preempts)
{
    auto_world struct world *world = pool_of(2);

    world_claim(world, "c", WHOLE(high));
    run(world, "l", WHOLE(low));
    world_claim(world, "c", "{count: 2, priorityClassName: high}");
    assert_string_equal(running(world), "");
    assert_string_equal(world_outcome_of_claim(world, "c"), "a-0 a-1");
}

TEST(room_is_held_for_a_growth)
{
    auto_world struct world *world = pool_of(1);

    world_claim(world, "c", SLICE(4, low));
    run(world, "user", "c");
    run(world, "a", SLICE(6, low));
    run(world, "b", SLICE(6, low));
    world_claim(world, "c", SLICE(12, low));
    world_delete(world, "Pod", "a");
    run(world, "late", SLICE(6, low));
    assert_contains(world_outcome_of_pod(world, "late"), "held for a claim ahead of it");
    world_delete(world, "Pod", "b");
    assert_string_equal(running(world), "user");
    assert_null(queue_wait_of_claim(&world->cluster, world_find_claim(world, "c")));
}

TEST(a_claim_with_no_class_loses_the_priority_of_a_pod_that_left)
{
    auto_world struct world *world = pool_of(1);

    world_claim(world, "c", "{}");
    world_pod(world, "stays", "c", "priority: 0");
    world_pod(world, "leaves", "c", "priority: 1000");
    run(world, "h", WHOLE(high));
    assert_string_equal(running(world), "stays leaves");
    world_delete(world, "Pod", "leaves");
    assert_string_equal(running(world), "h");
}

TEST(a_quota_that_only_gives_a_weight_voids_no_guarantee)
{
    auto_world struct world *world = pool_of(1);

    world_put(world, "GPUQuota", "team/a", "spec: {weight: 2}");
    world_put(world, "GPUQuota", "team/b", "spec: {guaranteed: {memory: 16Gi}}");
    run(world, "team/l", WHOLE(low));
    run(world, "h", WHOLE(high));
    assert_string_equal(running(world), "l");
}

TEST(a_gang_is_told_which_member_or_which_size_holds_it_up)
{
    auto_world struct world *world = pool_of(2);

    world_claim(world, "old", "{gang: {name: g, size: 4}}");
    world_claim(world, "new", "{gang: {name: g, size: 2}}");
    assert_contains(world_outcome_of_claim(world, "new"), "Some give its size as 2");
    world_delete(world, "GPUClaim", "old");
    world_claim(world, "huge", "{limits: {memory: 17Gi}, gang: {name: g, size: 2}}");
    assert_contains(world_outcome_of_claim(world, "new"), "member huge needs 1 x 17408 MiB");
}

TEST(nobody_is_evicted_before_the_reservation_is_committed)
{
    auto_world struct world *world = pool_of(1);

    run(world, "l", WHOLE(low));
    world->writes_fail = true;
    run(world, "h", WHOLE(high));
    assert_string_equal(running(world), "l");
}

TEST(the_end_of_a_hold_lets_one_preempt_who_waits_for_quota)
{
    auto_world struct world *world = pool_of(1);

    world_put(world, "GPUQuota", "team/q", "spec: {max: {memory: 10Gi}}");
    run(world, "team/l", SLICE(6, low));
    run(world, "holder", WHOLE(polite));
    run(world, "team/h", SLICE(8, high));
    assert_contains(world_outcome_of_pod(world, "team/h"), "WaitingForQuota");
    world_delete(world, "Pod", "holder");
    world_settle(world);
    world->now_ms += 5000;
    assert_string_equal(running(world), "h");
}

TEST(a_hold_does_not_go_round_among_claims_that_a_cap_makes_equal)
{
    auto_world struct world *world = pool_of(1);

    world_put(world, "GPUPool", "default", "spec: {maxPriority: 1, minRuntime: 1h}");
    run(world, "third/busy", SLICE(1, low));
    run(world, "team/m", WHOLE(mid));
    run(world, "l", WHOLE(low));
    run(world, "team/h", WHOLE(high));
    int64_t epoch = world->cluster.book_epoch;
    world->cluster.rules_epoch++;
    world_settle(world);
    assert_int_equal(world->cluster.book_epoch, epoch);
}

TEST(the_node_is_kept_for_the_pod_of_a_standing_preemptor)
{
    static const char cpus[] = "resources: {requests: {cpu: '5'}}";
    auto_world struct world *world = pool_of(1);

    run(world, "victim", WHOLE(low));
    world->evictions_refused = true;
    world_pod(world, "user", "c", cpus);
    world_claim(world, "c", SLICE(8, high));
    world_settle(world);
    world_pod(world, "late", SLICE(1, low), cpus);
    assert_contains(world_outcome_of_pod(world, "late"), "WaitingForCapacity");
    world->evictions_refused = false;
    assert_string_equal(running(world), "user");
}

TEST(a_victim_is_let_off_though_outsiders_have_come_to_its_card)
{
    auto_world struct world *world = pool_of(1);

    run(world, "l", SLICE(16, low));
    world->evictions_refused = true;
    run(world, "h", SLICE(8, high));
    world_edit_card(world, "a", 0, "outsiderMiB: 256");
    world_delete(world, "Pod", "h");
    world_settle(world);
    world->now_ms += POOL_DEFAULT_PREEMPTION_TIMEOUT_MS;
    assert_string_equal(running(world), "l");
}

TEST(a_growth_preempts_nobody_on_a_card_that_is_closed)
{
    auto_world struct world *world = pool_of(1);

    world_claim(world, "c", SLICE(4, high));
    run(world, "user", "c");
    run(world, "l", SLICE(8, low));
    world_put(world, "GPUPool", "default", "spec: {overrides: [{node: a, state: Cordoned}]}");
    world_claim(world, "c", SLICE(12, high));
    assert_string_equal(running(world), "user l");
}

TEST(a_victim_comes_of_age)
{
    auto_world struct world *world = pool_of(1);

    world_put(world, "GPUPool", "default", "spec: {minRuntime: 1m30s}");
    run(world, "l", WHOLE(low));
    run(world, "h", WHOLE(high));
    world->now_ms += 89998;
    assert_string_equal(running(world), "l");
    assert_contains(world_outcome_of_pod(world, "h"),
                    "until they have run for the pool's minRuntime");
    world->now_ms += 1;
    assert_string_equal(running(world), "h");
}

TEST(a_growth_preempts_and_the_standing_victim_returns_to_the_queue)
{
    auto_world struct world *world = pool_of(1);

    world_claim(world, "grows", SLICE(4, high));
    world_claim(world, "victim", SLICE(8, low));
    run(world, "p", "grows");
    run(world, "q", "victim");
    world_claim(world, "grows", SLICE(9, high));
    assert_string_equal(running(world), "p");
    assert_string_equal(world_outcome_of_claim(world, "grows"), "a-0");
    assert_contains(world_outcome_of_claim(world, "victim"), "largest gap 7168 MiB");
    world_delete(world, "GPUClaim", "grows");
    assert_string_equal(world_outcome_of_claim(world, "victim"), "a-0");
}

TEST(slices_of_a_gang_get_distinct_cards)
{
    auto_world struct world *world = pool_of(2);
    static const char member[] = "{limits: {memory: 1Gi}, gang: {name: g, size: 2}}";

    world_claim(world, "first", member);
    assert_contains(world_outcome_of_claim(world, "first"), "gang g has 1 of its 2 members");
    world_claim(world, "second", member);
    assert_string_equal(world_outcome_of_claim(world, "first"), "a-0");
    assert_string_equal(world_outcome_of_claim(world, "second"), "a-1");
    world_claim(world, "third", member);
    assert_contains(world_outcome_of_claim(world, "third"), "2 are needed by the rest of its gang");
}

TEST(a_gang_whose_members_are_all_ending_queues_whole_again)
{
    auto_world struct world *world = pool_of(3);

    run(world, "a", MEMBER(low, g, 2));
    run(world, "b", MEMBER(low, g, 2));
    world_edit(world, "Pod", "a", "metadata: {deletionTimestamp: now}");
    world_edit(world, "Pod", "b", "metadata: {deletionTimestamp: now}");
    run(world, "c", MEMBER(low, g, 2));
    assert_contains(world_outcome_of_pod(world, "c"), "WaitingForGang");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(who_runs_follows_the_rules),
        cmocka_unit_test(idle_capacity_is_shared_by_weight),
        cmocka_unit_test(a_pod_that_needs_the_node_preempts_for_that_too),
        cmocka_unit_test(a_budget_is_spared_if_it_can_be_and_holds_until_the_timeout_if_not),
        cmocka_unit_test(freed_room_is_kept_for_the_preemptor_across_a_restart),
        cmocka_unit_test(a_cancelled_preemptor_lets_its_victims_off),
        cmocka_unit_test(a_victim_is_let_off_though_a_lower_claim_had_reserved_what_it_leaves_over),
        cmocka_unit_test(a_budget_spares_the_victims_beyond_what_it_allows),
        cmocka_unit_test(a_higher_count_of_an_idle_claim_preempts),
        cmocka_unit_test(room_is_held_for_a_growth),
        cmocka_unit_test(a_claim_with_no_class_loses_the_priority_of_a_pod_that_left),
        cmocka_unit_test(a_quota_that_only_gives_a_weight_voids_no_guarantee),
        cmocka_unit_test(a_gang_is_told_which_member_or_which_size_holds_it_up),
        cmocka_unit_test(nobody_is_evicted_before_the_reservation_is_committed),
        cmocka_unit_test(the_end_of_a_hold_lets_one_preempt_who_waits_for_quota),
        cmocka_unit_test(a_hold_does_not_go_round_among_claims_that_a_cap_makes_equal),
        cmocka_unit_test(the_node_is_kept_for_the_pod_of_a_standing_preemptor),
        cmocka_unit_test(a_victim_is_let_off_though_outsiders_have_come_to_its_card),
        cmocka_unit_test(a_growth_preempts_nobody_on_a_card_that_is_closed),
        cmocka_unit_test(a_victim_comes_of_age),
        cmocka_unit_test(a_growth_preempts_and_the_standing_victim_returns_to_the_queue),
        cmocka_unit_test(slices_of_a_gang_get_distinct_cards),
        cmocka_unit_test(a_gang_whose_members_are_all_ending_queues_whole_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
