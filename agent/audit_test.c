#include "agent/audit.h"

#include "lib/base/testing.h"

/* What stays the same for some seconds, with one sample in each. */
struct spell {
    int seconds;
    int64_t limit_mib, held_mib;
    struct holding by_driver, by_ledger;
};

/* clang-format off */
static const struct audit_case {
    const char *name;
    struct spell spells[3];
    int64_t unseen_mib;
    bool bypassed;
} cases[] = {
    {"figures that agree cost nothing",
     {{20, 4000, 0, {4000, 1}, {4000, 1}}}, 0, false},
    {"too few samples say nothing",
     {{3, 4000, 0, {900, 1}, {300, 1}}}, -1, false},
    {"a lasting gap is charged",
     {{4, 4000, 0, {900, 1}, {300, 1}}}, 600, false},
    {"a passing one is not",
     {{9, 4000, 0, {300, 1}, {300, 1}}, {3, 4000, 0, {900, 1}, {300, 1}}}, 0, false},
    {"nor is memory that was freed between the readings",
     {{9, 4000, 0, {900, 1}, {900, 1}}, {4, 4000, 0, {900, 1}, {300, 1}}}, 0, false},
    {"a charge goes with the first sample that lacks it",
     {{9, 4000, 0, {900, 1}, {300, 1}}, {1, 4000, 0, {0, 0}, {0, 0}}}, 0, false},
    {"memory that is not resident earns no credit",
     {{9, 4000, 0, {300, 1}, {2000, 1}}}, 0, false},

    {"a process with no limiter is charged while it fits",
     {{60, 4000, 0, {4064, 2}, {300, 1}}}, 3764, false},
    {"beyond the limit it has ten seconds",
     {{10, 4000, 0, {4065, 2}, {300, 1}}}, 3765, false},
    {"and no more",
     {{11, 4000, 0, {4065, 2}, {300, 1}}}, 3765, true},
    {"coming back within the limit starts the count again",
     {{9, 4000, 0, {9000, 1}, {0, 0}}, {1, 4000, 0, {300, 1}, {0, 0}},
      {9, 4000, 0, {9000, 1}, {0, 0}}}, 9000, false},
    {"a raised limit ends the offence",
     {{20, 4000, 0, {9000, 1}, {0, 0}}, {1, 9000, 0, {9000, 1}, {0, 0}}}, 9000, false},
    {"large contexts in a full slice are no offence",
     {{60, 4000, 0, {5088, 2}, {4000, 2}}}, 1088, false},
    {"more processes earn no wider margin",
     {{11, 4000, 0, {5089, 4}, {4000, 4}}}, 1089, true},
    {"a limited process that also goes round the limiter is one",
     {{11, 4000, 0, {5100, 1}, {300, 1}}}, 4800, true},
    {"a forged ledger excuses nothing",
     {{11, 4000, 0, {9000, 1}, {9000, 1000}}}, 0, true},

    {"use above a shrunken limit is no offence",
     {{60, 1000, 9000, {9000, 1}, {7000, 1}}}, 2000, false},
    {"even if the GPUNode forgets the old limit",
     {{1, 9000, 0, {9000, 1}, {9000, 1}}, {60, 1000, 0, {9000, 1}, {9000, 1}}}, 0, false},
    {"use above the old limit is",
     {{11, 1000, 4000, {9000, 1}, {0, 0}}}, 9000, true},
    {"and the old limit ends once the new one is met",
     {{1, 9000, 0, {9000, 1}, {9000, 1}}, {1, 1000, 0, {300, 1}, {300, 1}},
      {11, 1000, 0, {5000, 2}, {300, 1}}}, 4700, true},
};
/* clang-format on */

static struct finding replay(const struct audit_case *row)
{
    struct audit audit = {0};
    struct finding finding = {0};
    int64_t now_ms = 0;

    for (size_t i = 0; i < ARRAY_SIZE(row->spells); i++) {
        const struct spell *spell = &row->spells[i];
        for (int second = 0; second < spell->seconds; second++, now_ms += 1000)
            finding = audit_add(&audit, &(struct sample){now_ms, spell->limit_mib, spell->held_mib,
                                                         spell->by_driver, spell->by_ledger});
    }
    return finding;
}

TEST(what_is_charged_and_who_offends)
{
    for (const struct audit_case *row = cases; row < cases + ARRAY_SIZE(cases); row++) {
        struct finding finding = replay(row);
        assert_row(row->name, finding.unseen_mib == row->unseen_mib);
        assert_row(row->name, finding.bypassed == row->bypassed);
    }
}

TEST(a_long_wait_between_samples_is_no_evidence)
{
    struct audit audit = {0};
    struct sample sample = {.limit_mib = 1000, .by_driver = {9000, 1}};

    for (int i = 1; i <= AUDIT_SAMPLES; i++, sample.now_ms += 60000) {
        struct finding finding = audit_add(&audit, &sample);
        assert_true(finding.unsettled);
        assert_int_equal(finding.bypassed, i == AUDIT_SAMPLES);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_charged_and_who_offends),
        cmocka_unit_test(a_long_wait_between_samples_is_no_evidence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
