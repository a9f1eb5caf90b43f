#include "lib/kube/pacer.h"

#include "lib/base/testing.h"

static bool equal(struct pacer a, struct pacer b)
{
    return a.watching == b.watching && a.unpaged == b.unpaged && a.failures == b.failures;
}

TEST(after_a_list)
{
    static const struct {
        const char *name;
        struct pacer before;
        int status;
        struct pacer after;
        int64_t wait_ms;
    } cases[] = {
        {"success leads to a watch", {0}, 200, {.watching = true}, 0},
        {"but forgives no failure", {.failures = 3}, 200, {.watching = true, .failures = 3}, 0},
        {"a failure backs off", {0}, 0, {.failures = 1}, 800},
        {"twice as long each time", {.failures = 2}, 403, {.failures = 3}, 3200},
        {"up to half a minute", {.failures = 6}, 500, {.failures = 6}, 30000},
        {"a kind that is not served is asked for soon", {.failures = 6}, 404, {.failures = 6}, 500},
        {"expired pages give way to one reply", {0}, 410, {.unpaged = true, .failures = 1}, 800},
        {"for that list only", {.unpaged = true}, 200, {.watching = true}, 0},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct pacer pacer = cases[i].before;
        assert_row(cases[i].name, pacer_list_ended(&pacer, cases[i].status) == cases[i].wait_ms);
        assert_row(cases[i].name, equal(pacer, cases[i].after));
    }
}

TEST(after_a_watch_that_followed_two_failures)
{
    static const struct {
        const char *name;
        struct watch_outcome outcome;
        bool watch_again;
        int64_t wait_ms;
    } cases[] = {
        {"the server's timeout resumes at once", {200, .worked = true}, true, 0},
        {"an instant, empty end backs off", {.status = 200}, true, 3200},
        {"a lost connection resumes", {.status = 0}, true, 3200},
        {"sooner if it had worked", {0, .worked = true}, true, 800},
        {"throttling causes no list", {.status = 429}, true, 3200},
        {"nor does a server that is starting", {.status = 503}, true, 3200},
        {"a version that is too old does", {.status = 410}, false, 3200},
        {"and one that is too new", {.status = 504}, false, 3200},
        {"and a kind that has gone", {.status = 404}, false, 3200},
        {"and an event that the server cannot make", {.status = 500}, false, 3200},
        {"or that we cannot read", {.garbled = true, .worked = true}, false, 800},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct pacer pacer = {.watching = true, .failures = 2};
        assert_row(cases[i].name, pacer_watch_ended(&pacer, cases[i].outcome) == cases[i].wait_ms);
        assert_row(cases[i].name, pacer.watching == cases[i].watch_again);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(after_a_list),
        cmocka_unit_test(after_a_watch_that_followed_two_failures),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
