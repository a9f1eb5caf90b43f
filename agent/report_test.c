#include "agent/report.h"

#include "agent/fixture_testing.h"
#include "lib/api/gpunode_json.h"

DEFINE_CLEANUP(struct gpunode *, gpunode_free)
#define auto_gpunode auto_cleanup(gpunode_freep)
#define auto_inventory auto_cleanup(inventory_done)

static const struct arrears none;

/* As it comes back from the API server at generation 5, after a report of one healthy card. */
static struct gpunode *reported_gpunode(void)
{
    auto_survey struct survey *survey = fixture_survey(0, 0);
    auto_inventory struct inventory report =
        report_build(survey, &(struct gpunode){.meta.generation = 5}, &none);
    auto_json json_t *object = json_build("{s{si} so}", "metadata", "generation", 5, "status",
                                          inventory_to_json(&report, NULL, 1000));
    return gpunode_from_json(object);
}

TEST(what_is_worth_a_write)
{
    /* clang-format off */
    static const struct {
        const char *rule;
        int64_t generation, shrunk_generation, used_mib;
        bool over_limit, card_fails;
        enum urgency urgency;
    } cases[] = {
        {"nothing has changed",             5, 0, 0,   false, false, REPORT_NOTHING},
        {"use is no part of the status",    5, 0, 900, false, false, REPORT_NOTHING},
        {"a grant needs no answer",         6, 0, 0,   false, false, REPORT_WHEN_QUIET},
        {"a shrink does",                   6, 6, 0,   false, false, REPORT_NOW},
        {"but only once",                   6, 5, 0,   false, false, REPORT_WHEN_QUIET},
        {"a claim has gone over its limit", 5, 5, 0,   true,  false, REPORT_NOW},
        {"a card has failed",               5, 0, 0,   false, true,  REPORT_NOW},
    };
    /* clang-format on */

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_gpunode struct gpunode *gpunode = reported_gpunode();
        auto_survey struct survey *survey = fixture_survey(0, cases[i].used_mib);
        const struct arrears arrears = {.over_limit = {(char *[]){"a"}, cases[i].over_limit}};

        gpunode->meta.generation = cases[i].generation;
        fixture_book(&gpunode->assignments, (struct sketch){"a", 1})->shrunk_generation =
            cases[i].shrunk_generation;
        survey->cards.items[0].gpu.problem = xstrdup(cases[i].card_fails ? "lost" : NULL);

        auto_inventory struct inventory report = report_build(survey, gpunode, &arrears);
        assert_row(cases[i].rule, report_urgency(&report, gpunode) == cases[i].urgency);
    }
}

TEST(what_becomes_of_a_card_that_goes_silent)
{
    /* clang-format off */
    static const struct {
        const char *rule;
        enum driver_state state;
        bool listed, booked;
        const char *problem, *reason; /* no problem: the card is left out */
    } cases[] = {
        {"the driver is late",   DRIVER_ABSENT, false, false, "cause",     "DriverNotFound"},
        {"the driver hangs",     DRIVER_HUNG,   false, false, "cause",     "DriverHung"},
        {"its queries fail",     DRIVER_READY,  true,  false, "cause",     "NoHealthyGPU"},
        {"it vanishes in use",   DRIVER_READY,  false, true,  "no longer", "NoHealthyGPU"},
        {"it was taken out",     DRIVER_READY,  false, false, NULL,        "NoHealthyGPU"},
    };
    /* clang-format on */

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_gpunode struct gpunode *gpunode = reported_gpunode();
        struct card card = {.gpu = {.uuid = CARD, .problem = "cause"}};
        const struct survey survey = {
            .state = cases[i].state, .problem = "cause", .cards = {&card, cases[i].listed}};
        if (cases[i].booked)
            fixture_book(&gpunode->assignments, (struct sketch){"a", 1});

        auto_inventory struct inventory report = report_build(&survey, gpunode, &none);
        const struct condition *ready = conditions_find(&report.conditions, "Ready");
        const struct gpu *gpu = inventory_find(&report, CARD);
        assert_row(cases[i].rule, !ready->status && text_equal(ready->reason, cases[i].reason));
        assert_row(cases[i].rule, cases[i].problem ? gpu && gpu->memory_mib == CARD_MIB &&
                                                         strstr(gpu->problem, cases[i].problem)
                                                   : !gpu);
    }
}

TEST(when_an_absent_card_is_lost)
{
    /* clang-format off */
    static const struct {
        const char *rule;
        enum driver_state state;
        bool was_lost, absent_are_lost, lost;
    } cases[] = {
        {"it may be slow to answer",          DRIVER_READY, false, false, false},
        {"it is not",                         DRIVER_READY, false, true,  true},
        {"a new agent does not find it",      DRIVER_READY, true,  false, true},
        {"a driver that hangs loses no card", DRIVER_HUNG,  false, false, false},
        {"and finds none",                    DRIVER_HUNG,  true,  false, true},
    };
    /* clang-format on */

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_gpunode struct gpunode *gpunode = reported_gpunode();
        const struct survey survey = {.state = cases[i].state,
                                      .problem = "cause",
                                      .nameless_cards = 1,
                                      .absent_are_lost = cases[i].absent_are_lost};
        gpunode->inventory.gpus.items[0].lost = cases[i].was_lost;

        auto_inventory struct inventory report = report_build(&survey, gpunode, &none);
        const struct gpu *gpu = inventory_find(&report, CARD);
        assert_row(cases[i].rule, gpu && gpu->problem && gpu->lost == cases[i].lost);
    }
}

static struct card linked_card(char *uuid, int64_t index, uint8_t *links)
{
    return (struct card){
        .gpu = {.uuid = uuid, .index = index, .memory_mib = 1, .links = {links, 2}}};
}

TEST(links_follow_their_cards_when_one_is_lost_or_taken_out)
{
    auto_json json_t *object =
        json_build("{s{s[{ss si ss} {ss si ss} {ss si ss}]}}", "status", "gpus", "uuid", "a",
                   "index", 0, "links", "X NV2 SYS", "uuid", "b", "index", 1, "links", "NV2 X PHB",
                   "uuid", "c", "index", 2, "links", "SYS PHB X");
    auto_gpunode struct gpunode *gpunode = gpunode_from_json(object);
    struct card cards[] = {linked_card("a", 0, (uint8_t[]){0, LINK_NUMA_NODE}),
                           linked_card("c", 2, (uint8_t[]){LINK_NUMA_NODE, 0})};
    static const char *const first_row[] = {"X NODE", "X NV2 NODE"};

    for (size_t nameless = 0; nameless <= 1; nameless++) {
        const struct survey survey = {.cards = {cards, 2}, .nameless_cards = nameless};
        auto_inventory struct inventory report = report_build(&survey, gpunode, &none);
        auto_free char *links = links_format(&report.gpus.items[0].links, 0);
        assert_string_equal(links, first_row[nameless]);
    }
}

TEST(a_switch_is_answered_at_once_and_an_occupied_card_holds_nothing_else_back)
{
    auto_gpunode struct gpunode *gpunode = reported_gpunode();
    auto_survey struct survey *survey = fixture_survey(0, 0);
    const struct arrears arrears = {.occupied = {(char *[]){CARD}, 1}};

    gpunode->meta.generation = 6;
    card_settings_add(&gpunode->settings, CARD,
                      (struct setting){.step = SWITCH_CONFIRMING, .emptied_generation = 6});

    auto_inventory struct inventory confirmed = report_build(survey, gpunode, &none);
    assert_int_equal(report_urgency(&confirmed, gpunode), REPORT_NOW);

    auto_inventory struct inventory occupied = report_build(survey, gpunode, &arrears);
    assert_true(strings_contain(&occupied.occupied, CARD));
    assert_int_equal(occupied.observed_generation, 6);
    assert_null(inventory_problem(&occupied));
}

TEST(a_stopped_agent_changes_nothing_but_ready)
{
    auto_gpunode struct gpunode *gpunode = reported_gpunode();
    gpunode->meta.generation = 6;
    strings_add(&gpunode->inventory.over_limit, "a");
    strings_add(&gpunode->inventory.occupied, CARD);

    auto_inventory struct inventory report = report_stopped(gpunode);
    const struct condition *ready = conditions_find(&report.conditions, "Ready");
    assert_true(!ready->status && text_equal(ready->reason, "AgentStopped"));

    auto_json json_t *before = inventory_to_json(&gpunode->inventory, NULL, 0);
    auto_json json_t *after = inventory_to_json(&report, NULL, 0);
    json_object_del(before, "conditions");
    json_object_del(after, "conditions");
    assert_true(json_equal(before, after));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_worth_a_write),
        cmocka_unit_test(what_becomes_of_a_card_that_goes_silent),
        cmocka_unit_test(when_an_absent_card_is_lost),
        cmocka_unit_test(links_follow_their_cards_when_one_is_lost_or_taken_out),
        cmocka_unit_test(a_switch_is_answered_at_once_and_an_occupied_card_holds_nothing_else_back),
        cmocka_unit_test(a_stopped_agent_changes_nothing_but_ready),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
