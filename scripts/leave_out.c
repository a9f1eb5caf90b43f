/* Linked into the tests for arm64 or TSan, in front of cmocka: leaves out those that
 * $TESTS_LEFT_OUT names, with a space after each. scripts/run-tests sets that, and reports them. */

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

__typeof__(_cmocka_run_group_tests) run_all __asm__("__real__cmocka_run_group_tests");
__typeof__(_cmocka_run_group_tests) run_the_rest __asm__("__wrap__cmocka_run_group_tests");

static bool is_left_out(const char *name)
{
    const char *word = getenv("TESTS_LEFT_OUT");

    for (const char *end; word && (end = strchr(word, ' ')); word = end + 1)
        if (strlen(name) == (size_t)(end - word) && strncmp(word, name, strlen(name)) == 0)
            return true;
    return false;
}

int run_the_rest(const char *group, const struct CMUnitTest *const tests, const size_t count,
                 CMFixtureFunction setup, CMFixtureFunction teardown)
{
    struct CMUnitTest rest[count];
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (is_left_out(tests[i].name))
            print_message("[ LEFT OUT ] %s\n", tests[i].name);
        else
            rest[kept++] = tests[i];
    }
    return run_all(group, rest, kept, setup, teardown);
}
