#include "lib/kube/event_history.h"

#include "lib/base/testing.h"

static struct event_series *add(struct event_history *history, const char *name,
                                const char *message, int64_t now_ms)
{
    const struct event_subject subject = {"v1", "Pod", "team", name, "uid"};

    return event_history_add(
        history, &(struct occurrence){&subject, EVENT_NORMAL, "Reason", message, now_ms, now_ms});
}

TEST(only_the_same_words_about_the_same_object_are_a_repeat)
{
    auto_cleanup(event_history_done) struct event_history history = {0};
    const struct event_series *first = add(&history, "a", "waits", 10);

    assert_ptr_not_equal(add(&history, "b", "waits", 20), first);
    assert_string_not_equal(add(&history, "a", "runs", 30)->event_name, first->event_name);
    assert_ptr_equal(add(&history, "a", "waits", 40), first);
    assert_int_equal(first->count, 2);
    assert_int_equal(first->first_wall_ms, 10);
    assert_int_equal(first->last_wall_ms, 40);
}

TEST(an_object_gets_a_burst_and_then_one_each_five_minutes)
{
    auto_cleanup(event_history_done) struct event_history history = {0};

    for (int i = 0; i < 25; i++)
        assert_non_null(add(&history, "a", "waits", 0));
    assert_null(add(&history, "a", "waits", 0));
    assert_null(add(&history, "a", "other words", 299999));
    assert_non_null(add(&history, "b", "waits", 299999));
    assert_int_equal(add(&history, "a", "waits", 300000)->count, 27);
    assert_null(add(&history, "a", "waits", 300000));

    /* A long silence earns one burst, and no more. */
    for (int i = 0; i < 25; i++)
        assert_non_null(add(&history, "a", "waits", 999999999));
    assert_null(add(&history, "a", "waits", 999999999));
}

TEST(what_was_used_longest_ago_is_forgotten)
{
    auto_cleanup(event_history_done) struct event_history history = {0};
    auto_free char *idle = xstrdup(add(&history, "idle", "", 0)->key);
    auto_free char *busy = xstrdup(add(&history, "busy", "", 0)->key);

    for (int i = 0; i < 2 * EVENT_HISTORY_SIZE; i++) {
        auto_free char *name = xasprintf("pod-%d", i);
        add(&history, name, "", 0);
        add(&history, "busy", "", 0);
    }
    assert_int_equal(map_count(&history.series), EVENT_HISTORY_SIZE);
    assert_int_equal(map_count(&history.allowances), EVENT_HISTORY_SIZE);
    assert_null(event_history_find(&history, idle));
    assert_int_equal(event_history_find(&history, busy)->count, 1 + 2 * EVENT_HISTORY_SIZE);
}

TEST(a_name_that_is_cut_stays_valid)
{
    auto_cleanup(event_history_done) struct event_history history = {0};
    auto_free char *name = xasprintf("%0199d.%053d", 0, 0);
    const char *event_name = add(&history, name, "", 0)->event_name;

    assert_in_range(strlen(event_name), 200, 253);
    assert_null(strstr(event_name, ".."));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_same_words_about_the_same_object_are_a_repeat),
        cmocka_unit_test(an_object_gets_a_burst_and_then_one_each_five_minutes),
        cmocka_unit_test(what_was_used_longest_ago_is_forgotten),
        cmocka_unit_test(a_name_that_is_cut_stays_valid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
