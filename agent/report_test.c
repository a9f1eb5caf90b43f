#include "agent/report.h"

#include "agent/fixture_testing.h"
#include "lib/api/gpunode_json.h"

DEFINE_CLEANUP(struct gpunode *, gpunode_free)
#define auto_gpunode auto_cleanup(gpunode_freep)
#define auto_inventory auto_cleanup(inventory_done)

static const struct strings none;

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
        const struct strings over_limit = {(char *[]){"a"}, cases[i].over_limit};

        gpunode->meta.generation = cases[i].generation;
        fixture_book(&gpunode->assignments, (struct sketch){"a", 1})->shrunk_generation =
            cases[i].shrunk_generation;
        survey->cards.items[0].gpu.problem = xstrdup(cases[i].card_fails ? "lost" : NULL);

        auto_inventory struct inventory report = report_build(survey, gpunode, &over_limit);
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

TEST(a_stopped_agent_changes_nothing_but_ready)
{
    auto_gpunode struct gpunode *gpunode = reported_gpunode();
    gpunode->meta.generation = 6;
    strings_add(&gpunode->inventory.over_limit, "a");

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
        cmocka_unit_test(a_stopped_agent_changes_nothing_but_ready),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
