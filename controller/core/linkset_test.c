#include "controller/core/linkset.h"
#include "lib/base/testing.h"

#define CARDS 8

static struct inventory inventory_of(size_t count, int (*speed)(size_t a, size_t b))
{
    struct inventory inventory = {0};

    for (size_t a = 0; a < count; a++) {
        struct gpu *gpu = vec_add(&inventory.gpus);

        for (size_t b = 0; b < count; b++)
            *vec_add(&gpu->links) = (uint8_t)(a == b ? LINK_UNKNOWN : speed(a, b));
    }
    return inventory;
}

static unsigned short dice[3];
static int drawn[CARDS][CARDS];

static int drawn_speed(size_t a, size_t b)
{
    return a < b ? drawn[a][b] : drawn[b][a];
}

/* The slowest link first, then the sum. */
static int quality_of(unsigned set)
{
    int slowest = 1000, sum = 0;

    for (size_t a = 0; a < CARDS; a++) {
        for (size_t b = 0; b < a; b++) {
            if (!(set >> a & set >> b & 1))
                continue;
            slowest = drawn_speed(a, b) < slowest ? drawn_speed(a, b) : slowest;
            sum += drawn_speed(a, b);
        }
    }
    return 1000 * slowest + sum;
}

TEST(no_set_is_better_than_the_chosen_one)
{
    for (int run = 0; run < 300; run++) {
        size_t count = 2 + (size_t)nrand48(dice) % (CARDS - 1);
        size_t cards[CARDS] = {3, 1, 4, 0, 5, 7, 2, 6};
        unsigned chosen = 0;

        for (size_t i = 0; i < CARDS * CARDS; i++)
            drawn[i / CARDS][i % CARDS] = LINK_HOST_BRIDGE + (int)(nrand48(dice) % 6);
        auto_cleanup(inventory_done) struct inventory inventory = inventory_of(CARDS, drawn_speed);
        int slowest = linkset_choose(&inventory, cards, CARDS, count);

        for (size_t i = 0; i < count; i++)
            chosen |= 1U << cards[i];
        assert_int_equal(__builtin_popcount(chosen), count);
        assert_int_equal(slowest, quality_of(chosen) / 1000);
        for (unsigned set = 0; set < 1U << CARDS; set++)
            if ((size_t)__builtin_popcount(set) == count)
                assert_true(quality_of(set) <= quality_of(chosen));
    }
}

static int in_pairs(size_t a, size_t b)
{
    return a / 2 == b / 2 ? LINK_NVLINK : LINK_HOST_BRIDGE;
}

TEST(ties_go_to_the_cards_that_come_first)
{
    auto_cleanup(inventory_done) struct inventory inventory = inventory_of(CARDS, in_pairs);
    size_t cards[] = {0, 5, 2, 3, 4};

    assert_int_equal(linkset_choose(&inventory, cards, ARRAY_SIZE(cards), 2), LINK_NVLINK);
    assert_int_equal(cards[0], 5);
    assert_int_equal(cards[1], 4);
}

TEST(a_node_too_large_to_search_still_gives_a_set)
{
    auto_cleanup(inventory_done) struct inventory inventory =
        inventory_of(GPUNODE_MAX_GPUS, in_pairs);
    size_t cards[GPUNODE_MAX_GPUS];

    for (size_t i = 0; i < ARRAY_SIZE(cards); i++)
        cards[i] = i;
    assert_int_equal(linkset_choose(&inventory, cards, ARRAY_SIZE(cards), CLAIM_MAX_COUNT),
                     LINK_HOST_BRIDGE);
    assert_int_equal(cards[CLAIM_MAX_COUNT - 1], CLAIM_MAX_COUNT - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_set_is_better_than_the_chosen_one),
        cmocka_unit_test(ties_go_to_the_cards_that_come_first),
        cmocka_unit_test(a_node_too_large_to_search_still_gives_a_set),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
