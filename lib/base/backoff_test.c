#include "lib/base/backoff.h"

#include <limits.h>

#include "lib/base/testing.h"

TEST(the_wait_doubles_up_to_its_limit)
{
    static const struct {
        const char *name;
        int64_t first_ms, max_ms;
        int failures;
        int64_t wait_ms;
    } cases[] = {
        {"the first wait", 800, 30000, 0, 800},
        {"the last below the limit", 800, 30000, 5, 25600},
        {"the limit", 800, 30000, 6, 30000},
        {"endless failures do not overflow", 800, 30000, INT_MAX, 30000},
        {"the limit beats the first wait", 800, 500, 0, 500},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_row(cases[i].name, backoff_ms(cases[i].first_ms, cases[i].max_ms,
                                             cases[i].failures) == cases[i].wait_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wait_doubles_up_to_its_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
