#include "cuda/limiter/holdings.h"

#include "lib/base/quantity.h"
#include "lib/base/testing.h"

TEST(an_allocation_costs_the_blocks_that_it_keeps_alive)
{
    static const struct {
        const char *name;
        uint64_t address;
        int64_t bytes; /* 0 frees */
        int64_t cost_mib;
    } steps[] = {
        {"a small allocation opens a block", 2 * MIB, 1, 2},
        {"its neighbour is free of charge", 3 * MIB, MIB, 2},
        {"one in another block is not", 4 * MIB, 1, 4},
        {"a large one is rounded up", 8 * MIB, 3 * MIB, 8},
        {"an address seen again replaces the old", 8 * MIB, 6 * MIB, 10},
        {"a block outlasts its first user", 2 * MIB, 0, 10},
        {"and goes with its last", 3 * MIB, 0, 8},
        {"an unknown address changes nothing", 9 * MIB, 0, 8},
    };
    struct holdings holdings = {0};
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        if (steps[i].bytes)
            assert_true(holdings_add(&holdings, steps[i].address, steps[i].bytes));
        else
            holdings_remove(&holdings, steps[i].address);
        assert_row(steps[i].name, holdings.cost_bytes == steps[i].cost_mib * MIB);
    }
    holdings_done(&holdings);
}

TEST(many_allocations_are_found_again_in_any_order)
{
    const int64_t count = 20011; /* a prime, so that any stride visits them all */
    struct holdings holdings = {0};
    for (int64_t i = 0; i < count; i++)
        assert_true(holdings_add(&holdings, (uint64_t)(i * i + 1) * 32768, i + 1));
    for (int64_t n = 0, i = 0; n < count; n++, i = (i + 7919) % count)
        assert_int_equal(holdings_remove(&holdings, (uint64_t)(i * i + 1) * 32768), i + 1);
    assert_int_equal(holdings.cost_bytes, 0);
    assert_int_equal(holdings.slack_bytes, 0);
    holdings_done(&holdings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_allocation_costs_the_blocks_that_it_keeps_alive),
        cmocka_unit_test(many_allocations_are_found_again_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
