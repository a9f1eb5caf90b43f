#include "agent/permit.h"

#include "agent/fixture_testing.h"

TEST(the_handle_must_be_the_one_that_the_ledger_means)
{
    /* clang-format off */
    static const struct {
        const char *rule, *uid, *node, *owner, *reserved_for, *why;
    } cases[] = {
        {"all is well",            "a", "here",  "a", "a", NULL},
        {"it was made anew",       "z", "here",  "a", "a", "has taken its name"},
        {"it has moved",           "a", "there", "a", "a", "allocated to there, not to here"},
        {"it is not allocated",    "a", NULL,    "a", "a", "allocated to no node"},
        {"another pod owns it",    "a", "here",  "z", "z", "its owner is not pod a"},
        {"we did not make it",     "a", "here",  "",  "a", "its owner is not pod a"},
        {"a stranger reserved it", "a", "here",  "a", "z", "other than its owner"},
    };
    /* clang-format on */
    auto_ledger struct assignments ledger = {0};
    auto_record struct record *wanted = fixture_wanted("a");
    fixture_book(&ledger, (struct sketch){"b", 1});
    fixture_book(&ledger, (struct sketch){"a", 1});

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct handle handle = {.node = (char *)cases[i].node};
        struct error why;

        text_copy(handle.meta.uid, UID_SIZE, cases[i].uid);
        text_copy(handle.owner_uid, UID_SIZE, cases[i].owner);
        handle.reserved_for = (struct strings){(char *[]){(char *)cases[i].reserved_for}, 1};

        int result = permit_by_handle(&handle, wanted, &ledger, "here", &why);
        assert_row(cases[i].rule,
                   cases[i].why ? result < 0 && strstr(why.message, cases[i].why) : result == 0);
    }
}

TEST(the_ledger_must_name_the_handle_in_its_own_namespace)
{
    auto_ledger struct assignments ledger = {0};
    auto_survey struct survey *survey = fixture_survey(0, 0);
    auto_record struct record *wanted = fixture_wanted("a");
    const struct observation seen = {0, &ledger, &(struct map){0}, survey, {0}};
    struct error why;

    fixture_book(&ledger, (struct sketch){"b", 1});
    assert_int_equal(permit_by_ledger(&seen, wanted, &why), VERDICT_WAIT);
    assert_contains(why.message, "assigns no card");

    fixture_book(&ledger, (struct sketch){"a", 1});
    assert_int_equal(permit_by_ledger(&seen, wanted, &why), VERDICT_ADMIT);

    text_replace(&wanted->namespace, "other");
    assert_int_equal(permit_by_ledger(&seen, wanted, &why), VERDICT_WAIT);
}

TEST(only_a_pod_that_is_running_passes_the_guard_unasked)
{
    auto_ledger struct assignments ledger = {0};
    auto_survey struct survey *survey = fixture_survey(0, 0);
    auto_record struct record *record = fixture_wanted("a");
    struct map records = {0};
    const struct observation seen = {0, &ledger, &records, survey, {0}};
    struct error why;

    fixture_book(&ledger, (struct sketch){"a", CARD_MIB});
    fixture_book(&ledger, (struct sketch){"b", 1});
    record_take_assignments(record, &ledger);
    assert_int_equal(permit_by_ledger(&seen, record, &why), VERDICT_REFUSE);

    map_put(&records, record->uid, record);
    assert_int_equal(permit_by_ledger(&seen, record, &why), VERDICT_ADMIT);

    record->ended_ms = 1;
    assert_int_equal(permit_by_ledger(&seen, record, &why), VERDICT_REFUSE);
    map_done(&records, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_handle_must_be_the_one_that_the_ledger_means),
        cmocka_unit_test(the_ledger_must_name_the_handle_in_its_own_namespace),
        cmocka_unit_test(only_a_pod_that_is_running_passes_the_guard_unasked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
