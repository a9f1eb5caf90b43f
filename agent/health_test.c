#include "agent/health_file.h"

#include "agent/fixture_testing.h"
#include "lib/base/scratch_testing.h"

#define START_S 1000
#define RECHECK_MS 30000
#define auto_health auto_cleanup(health_done)

/* What a survey shows of the card. */
enum sight {
    END,
    WELL,
    XID,
    ONE_ECC,
    TWO_ECC,
    NO_ECC_COUNT,
    MIG,
    ABSENT,
    OFF_THE_BUS,
    NO_DRIVER
};

struct step {
    int64_t second;
    enum sight sight;
    const char *verdict; /* part of its problem; "" for none. An absent card is "late" or "lost" */
};

static const struct story {
    const char *rule;
    struct step steps[8];
} stories[] = {
    /* clang-format off */
    {"an Xid closes a card until its recheck",
     {{0, WELL, ""}, {1, XID, "Xid 62; it returns after 30 s"}, {30, WELL, "Xid 62"}, {31, WELL, ""}}},
    {"another starts the wait again",
     {{0, XID, "Xid"}, {20, XID, "30 s"}, {49, WELL, "Xid"}, {50, WELL, ""}}},
    {"a relapse doubles it",
     {{0, XID, "30 s"}, {30, WELL, ""}, {149, XID, "60 s"}, {208, WELL, "60 s"}, {209, WELL, ""}}},
    {"a fault much later does not",
     {{0, XID, "30 s"}, {30, WELL, ""}, {150, XID, "30 s"}}},
    {"an ECC error counts once",
     {{0, ONE_ECC, "ECC"}, {30, ONE_ECC, ""}, {500, TWO_ECC, "ECC"}, {530, TWO_ECC, ""}}},
    {"a count that cannot be read is not a new one",
     {{0, ONE_ECC, "ECC"}, {30, NO_ECC_COUNT, ""}, {31, ONE_ECC, ""}}},
    {"a reset clears the count, and the next error counts",
     {{0, TWO_ECC, "ECC"}, {30, WELL, ""}, {500, ONE_ECC, "ECC"}}},
    {"the wait begins when a problem ends",
     {{0, MIG, "MIG"}, {500, MIG, "MIG"}, {501, WELL, "had a problem (MIG"}, {530, WELL, "MIG"}, {531, WELL, ""}}},
    {"a card off the bus is lost at once, and is rechecked when it is back",
     {{0, XID, "Xid"}, {30, WELL, ""}, {500, OFF_THE_BUS, "lost"}, {900, WELL, "it was lost"}, {930, WELL, ""}}},
    {"one that misses a survey is not",
     {{0, WELL, ""}, {50, ABSENT, "late"}, {55, WELL, ""}}},
    {"one that stays away is",
     {{0, WELL, ""}, {50, ABSENT, "late"}, {60, ABSENT, "lost"}}},
    {"a driver that is away loses no card, and ends no wait",
     {{0, XID, "Xid"}, {1, NO_DRIVER, "late"}, {20, NO_DRIVER, "late"}, {21, WELL, "Xid"}, {30, WELL, ""}}},
    /* clang-format on */
};

static struct survey *survey_of(const struct step *step)
{
    struct survey *survey = fixture_survey((START_S + step->second) * 1000, 0);
    struct card *card = &survey->cards.items[0];
    enum sight sight = step->sight;

    card->fault = xstrdup(sight == XID ? "Xid 62" : NULL);
    card->ecc_errors = sight == ONE_ECC ? 1 : sight == TWO_ECC ? 2 : -(sight == NO_ECC_COUNT);
    card->gpu.problem = xstrdup(sight == MIG ? "MIG mode is on" : NULL);
    survey->absent_are_lost = sight == OFF_THE_BUS;
    survey->state = sight == NO_DRIVER ? DRIVER_FAILED : DRIVER_READY;
    if (sight >= ABSENT) {
        gpu_done(&card->gpu);
        vec_done(&survey->cards);
    }
    return survey;
}

static bool goes_as_told(struct health *health, const struct step *step)
{
    auto_survey struct survey *survey = survey_of(step);

    health_judge(health, survey);
    const struct card *card = survey_find(survey, CARD);
    if (!card)
        return text_equal(step->verdict, survey->absent_are_lost ? "lost" : "late");
    return *step->verdict ? card->gpu.problem && strstr(card->gpu.problem, step->verdict)
                          : !card->gpu.problem;
}

TEST(when_a_card_is_sick)
{
    for (size_t i = 0; i < ARRAY_SIZE(stories); i++) {
        auto_health struct health health = {.recheck_ms = RECHECK_MS};

        for (const struct step *step = stories[i].steps; step->sight != END; step++)
            assert_row(stories[i].rule, goes_as_told(&health, step));
    }
}

/* Only the time that an absent card is given starts again. */
TEST(a_restart_before_each_survey_changes_no_verdict)
{
    struct error err;

    for (size_t i = 0; i < ARRAY_SIZE(stories); i++) {
        for (const struct step *step = stories[i].steps;
             step->sight != END && step->sight != ABSENT; step++) {
            auto_health struct health health = {.recheck_ms = RECHECK_MS};

            assert_int_equal(health_load(&health, ".", stories[i].rule, &err), 0);
            assert_row(stories[i].rule, goes_as_told(&health, step));
            if (health.unsaved)
                assert_int_equal(health_save(&health, ".", stories[i].rule, &err), 0);
        }
    }
}

TEST(the_wait_has_a_limit)
{
    auto_health struct health health = {.recheck_ms = RECHECK_MS};

    for (int64_t second = 0, relapses = 0; relapses < 8; relapses++) {
        assert_true(goes_as_told(&health, &(struct step){second, XID, "Xid"}));
        second += health_history(&health, CARD)->wait_ms / 1000;
        assert_true(goes_as_told(&health, &(struct step){second, WELL, ""}));
    }
    assert_int_equal(health_history(&health, CARD)->wait_ms, 32 * RECHECK_MS);
}

TEST(a_state_that_lasts_is_saved_once)
{
    for (enum sight sight = ONE_ECC; sight <= NO_DRIVER; sight++) {
        auto_health struct health health = {.recheck_ms = RECHECK_MS};

        for (int64_t second = 0; second <= 200; second += 100) {
            auto_survey struct survey *survey = survey_of(&(struct step){second, sight, ""});
            health.unsaved = false;
            health_judge(&health, survey);
        }
        assert_false(health.unsaved || health.unsettled);
    }
}

TEST(a_file_of_no_use_gives_no_history)
{
    static const struct {
        const char *rule, *text, *error;
    } cases[] = {
        {"an earlier boot", "{\"version\": 1, \"bootID\": \"old\", \"cards\": {\"a\": {}}}", ""},
        {"cut short", "{\"version\": 1, \"boo", "health.json"},
        {"a later release", "{\"version\": 2}", "its version is not 1"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_health struct health health = {0};
        struct error err = {0};

        scratch_write("bad/health.json", cases[i].text);
        assert_row(cases[i].rule,
                   (health_load(&health, "bad", "new", &err) < 0) == (*cases[i].error != '\0'));
        assert_row(cases[i].rule,
                   strstr(err.message, cases[i].error) && map_count(&health.histories) == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(when_a_card_is_sick),
        cmocka_unit_test(a_restart_before_each_survey_changes_no_verdict),
        cmocka_unit_test(the_wait_has_a_limit),
        cmocka_unit_test(a_state_that_lasts_is_saved_once),
        cmocka_unit_test(a_file_of_no_use_gives_no_history),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
