/* How a card is emptied on demand. */

#include "controller/core/notes.h"
#include "controller/core/world_testing.h"

#define CARDS 3

/* One node of 16 GiB cards. Each string is a card's claims, which are named c0, c1 and so on:
 * a size in GiB, then i if no pod runs on it or r if one does, then ! for a priority that
 * nobody preempts. `after` has each claim's card, or > if it has moved: packing chooses where. */
static const struct vacancy {
    const char *rule, *cards[CARDS], *whole, *outcome, *after;
    int evictions;
} vacancies[] = {
    {"an empty card needs no move", {"2i", "2i", ""}, "{}", "a-2", "0 1", 0},
    {"the fewest claims move", {"1i 1i", "8i", "4r"}, "{}", "a-1", "0 0 > 2", 0},
    {"then the least memory", {"3i", "2i", "8r"}, "{}", "a-1", "0 > 2", 0},
    {"a claim with a pod stays", {"1r", "2i 2i", "8r"}, "{}", "a-1", "0 > > 2", 0},
    {"a claim that fits nowhere stays", {"12i", "3i 3i", "10r"}, "{}", "a-1", "0 > > 2", 0},
    {"a card is not handed over half empty",
     {"5i 5i", "10r", "14r"},
     "{}",
     "WaitingForCapacity",
     "> 0 1 2",
     0},
    {"two cards are emptied for two", {"2i", "8r", "2i"}, "{count: 2}", "a-0 a-2", "> 1 >", 0},
    {"only a card that suits", {"1i", "2i", "8r"}, "{selector: {uuids: [a-1]}}", "a-1", "0 > 2", 0},
    {"nothing moves for a slice",
     {"2i", "2i", "8r"},
     "{limits: {memory: 16Gi}}",
     "WaitingForCapacity",
     "0 1 2",
     0},
    {"nor for a claim that cannot fit",
     {"2i", "2i", "8r"},
     "{count: 4}",
     "NoMatchingGPU",
     "0 1 2",
     0},
    {"a move goes before a preemption",
     {"1r", "2i 2i", "8r"},
     "{priorityClassName: mid}",
     "a-1",
     "0 > > 2",
     0},
    {"a move and a preemption together",
     {"2i! 1r", "4r!", "8r!"},
     "{priorityClassName: mid}",
     "a-0",
     "> > 1 2",
     1},
    {"else the nearest to free is held, and its idle claims move",
     {"1i 1r", "4r", "8r"},
     "{}",
     "WaitingForCapacity",
     "> 0 1 2",
     0},
};

static void add_claim(struct world *world, const char *name, int card, const char *word)
{
    char *flags;
    long gib = strtol(word, &flags, 10);

    world_put(world, "GPUClaim", name,
              "spec: {limits: {memory: %ldGi}, priorityClassName: %s, selector: {uuids: [a-%d]}}",
              gib, flags[1] == '!' ? "top" : "low", card);
    if (*flags == 'r')
        world_pod(world, name, name, "");
    world_settle(world);
    world_edit(world, "GPUClaim", name, "spec: {selector: null}");
}

static struct world *world_of(const char *const *cards, struct strings *claims)
{
    struct world *world = world_new();

    world_add_node(world, "a", CARDS, 16);
    world_put(world, "PriorityClass", "low", "value: 0");
    world_put(world, "PriorityClass", "mid", "value: 1");
    world_put(world, "PriorityClass", "top", "value: 2");
    for (int card = 0; card < CARDS; card++) {
        for (const char *word = cards[card]; *word; word += strspn(word, " ")) {
            auto_free char *name = xasprintf("c%zu", claims->count);

            strings_add(claims, name);
            add_claim(world, name, card, word);
            word += strcspn(word, " ");
        }
    }
    return world;
}

/* Settles, and describes the claims as `after` does. */
static char *cards_of(struct world *world, const struct strings *claims, const char *const *cards)
{
    struct buffer text = {0};
    size_t next = 0;

    for (int card = 0; card < CARDS; card++) {
        for (const char *flag = cards[card]; (flag = strpbrk(flag, "ir")); flag++) {
            char now = world_outcome_of_claim(world, claims->items[next++])[strlen("a-")];

            assert_in_range(now, '0', '0' + CARDS - 1);
            buffer_printf(&text, "%s%c", text.length ? " " : "", now == '0' + card ? now : '>');
        }
    }
    return buffer_take(&text);
}

TEST(the_cheapest_card_is_emptied)
{
    for (size_t i = 0; i < ARRAY_SIZE(vacancies); i++) {
        const struct vacancy *row = &vacancies[i];
        auto_strings struct strings claims = {0};
        auto_world struct world *world = world_of(row->cards, &claims);

        world_claim(world, "whole", row->whole);
        auto_free char *after = cards_of(world, &claims, row->cards);
        const char *outcome = world_outcome_of_claim(world, "whole");
        if (!text_starts_with(outcome, row->outcome) || !text_equal(after, row->after) ||
            world->evictions != row->evictions)
            fail_msg("%s: got \"%s\", \"%s\" and %d evictions", row->rule, outcome, after,
                     world->evictions);
    }
}

TEST(a_held_card_takes_no_slices_and_is_handed_over_when_its_last_pod_ends)
{
    auto_strings struct strings claims = {0};
    auto_world struct world *world = world_of((const char *[]){"1r", "8r", "16r"}, &claims);
    auto_buffer struct buffer notes = {0};

    world_claim(world, "whole", "{}");
    world_claim(world, "large", "{limits: {memory: 9Gi}}");
    world_settle(world);
    world_restart(world);
    assert_contains(world_outcome_of_claim(world, "large"), "1 is held for a claim ahead of it");
    notes_on_host(&world->cluster, map_get(&world->cluster.hosts, "a"), &notes);
    assert_string_equal(buffer_text(&notes), "0: to Physical (on demand)");

    world_delete(world, "Pod", "c0");
    assert_string_equal(world_outcome_of_claim(world, "whole"), "a-0");
    assert_string_equal(world_outcome_of_claim(world, "c0"), "a-1");
}

TEST(a_standing_claim_changes_its_own_mode_and_idle_neighbours_make_way)
{
    auto_strings struct strings claims = {0};
    auto_world struct world *world = world_of((const char *[]){"1i 1i", "8r", "4r"}, &claims);

    world_claim(world, "c0", "{priorityClassName: low}");
    assert_string_equal(world_outcome_of_claim(world, "c0"), "a-0");
    assert_string_equal(world_outcome_of_claim(world, "c1"), "a-2");
    world_claim(world, "c0", "{priorityClassName: low, limits: {memory: 1Gi}}");
    assert_string_equal(world_outcome_of_claim(world, "c0"), "a-0");
}

TEST(cards_are_emptied_for_a_gang_too)
{
    auto_strings struct strings claims = {0};
    auto_world struct world *world = world_of((const char *[]){"1i", "2i", "8r"}, &claims);

    world_pod(world, "p", "{gang: {name: g, size: 2}}", "");
    world_pod(world, "q", "{gang: {name: g, size: 2}}", "");
    assert_string_equal(world_outcome_of_pod(world, "p"), "a-0");
    assert_string_equal(world_outcome_of_pod(world, "q"), "a-1");
}

TEST(a_claim_that_makes_way_keeps_its_size_and_its_pool)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "a", 1, 16);
    world_put(
        world, "GPUPool", "default",
        "spec: {nodeSelector: {matchExpressions: [{key: host, operator: NotIn, values: [c]}]}}");
    world_put(world, "GPUPool", "other", "spec: {}");
    world_claim(world, "half", "{limits: {memory: 50%}}");
    world_settle(world);
    world_add_node(world, "b", 1, 8);
    world_add_node(world, "c", 1, 16);
    world_claim(world, "whole", "{selector: {uuids: [a-0]}}");
    assert_string_equal(world_outcome_of_claim(world, "half"), "a-0");
    world_add_node(world, "d", 1, 16);
    assert_string_equal(world_outcome_of_claim(world, "half"), "d-0");
    assert_string_equal(world_outcome_of_claim(world, "whole"), "a-0");
}

TEST(nothing_moves_for_a_claim_that_waits_for_its_quota)
{
    static const char *const cards[] = {"2i", "2i", "8r"};
    auto_strings struct strings claims = {0};
    auto_world struct world *world = world_of(cards, &claims);

    world_put(world, "GPUQuota", "q", "spec: {max: {memory: 27Gi}}");
    world_claim(world, "whole", "{}");
    assert_contains(world_outcome_of_claim(world, "whole"), "WaitingForQuota");
    auto_free char *after = cards_of(world, &claims, cards);
    assert_string_equal(after, "0 1 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cheapest_card_is_emptied),
        cmocka_unit_test(a_held_card_takes_no_slices_and_is_handed_over_when_its_last_pod_ends),
        cmocka_unit_test(a_standing_claim_changes_its_own_mode_and_idle_neighbours_make_way),
        cmocka_unit_test(cards_are_emptied_for_a_gang_too),
        cmocka_unit_test(a_claim_that_makes_way_keeps_its_size_and_its_pool),
        cmocka_unit_test(nothing_moves_for_a_claim_that_waits_for_its_quota),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
