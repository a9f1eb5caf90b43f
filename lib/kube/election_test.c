#include "lib/kube/election.h"

#include "lib/base/testing.h"

enum step_kind {
    END,
    WAITS,
    WRITES,
    WRITTEN
};

/* At `now_ms` we either read the Lease, and then wait or write, or learn that a write succeeded. */
struct step {
    enum step_kind kind;
    int64_t now_ms;
    const struct lease *lease;
    int64_t sent_ms;
};

static const struct lease ours = {"us", 1, 15000}, handed_back = {"", 1, 15000};
static const struct lease theirs = {"them", 1, 15000}, renewed = {"them", 2, 15000};
static const struct lease passed_on = {"third", 1, 15000}, long_one = {"them", 1, 60000};
static const struct lease no_duration = {"them", 1, 0};

#define READ(now, found, outcome) \
    {                             \
        outcome, now, found, 0    \
    }
#define WROTE(sent, now)         \
    {                            \
        WRITTEN, now, NULL, sent \
    }

static const struct {
    const char *name;
    struct step steps[4];
    enum election_state state;
} cases[] = {
    {"with no Lease we make one", {READ(0, NULL, WRITES), WROTE(0, 5)}, ELECTION_LEADING},
    {"only a write that succeeded elects", {READ(0, NULL, WRITES)}, ELECTION_STANDING},
    {"a Lease that was handed back is free at once",
     {READ(0, &theirs, WAITS), READ(1, &handed_back, WRITES)},
     ELECTION_STANDING},
    {"a write whose reply was lost is taken up",
     {READ(0, &ours, WRITES), WROTE(0, 5)},
     ELECTION_LEADING},
    {"a rival's time runs from when we first saw it",
     {READ(90000, &theirs, WAITS), READ(104999, &theirs, WAITS), READ(105000, &theirs, WRITES)},
     ELECTION_STANDING},
    {"a renewal restarts it",
     {READ(0, &theirs, WAITS), READ(15000, &renewed, WAITS), READ(30000, &renewed, WRITES)},
     ELECTION_STANDING},
    {"so does a new holder",
     {READ(0, &theirs, WAITS), READ(15000, &passed_on, WAITS)},
     ELECTION_STANDING},
    {"the Lease's own duration counts",
     {READ(0, &long_one, WAITS), READ(59999, &long_one, WAITS)},
     ELECTION_STANDING},
    {"or ours if it has none",
     {READ(0, &no_duration, WAITS), READ(15000, &no_duration, WRITES)},
     ELECTION_STANDING},
    {"deleting a Lease does not cut it short",
     {READ(0, &theirs, WAITS), READ(14999, NULL, WAITS), READ(15000, NULL, WRITES)},
     ELECTION_STANDING},
    {"a reply that took too long elects nobody", {WROTE(0, 10000)}, ELECTION_STANDING},
    {"a renewal moves the deadline",
     {WROTE(0, 0), WROTE(8000, 9999), READ(17999, &ours, WRITES)},
     ELECTION_LEADING},
    {"counted from when it was sent",
     {WROTE(0, 0), WROTE(8000, 9999), READ(18000, &ours, WAITS)},
     ELECTION_OVER},
    {"one that ends past the deadline is too late",
     {WROTE(0, 0), WROTE(9000, 10000)},
     ELECTION_OVER},
    {"a leader makes a deleted Lease again",
     {WROTE(0, 0), READ(2000, NULL, WRITES)},
     ELECTION_LEADING},
    {"a leader that sees another holder is deposed",
     {WROTE(0, 0), READ(2000, &theirs, WAITS)},
     ELECTION_OVER},
    {"and never stands again",
     {WROTE(0, 0), READ(1, &theirs, WAITS), READ(2, &handed_back, WAITS), WROTE(3, 3)},
     ELECTION_OVER},
};

TEST(the_rules)
{
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct election election = {.identity = "us"};

        for (size_t n = 0; n < ARRAY_SIZE(cases[i].steps); n++) {
            const struct step *step = &cases[i].steps[n];
            if (step->kind == WRITTEN)
                election_written(&election, step->sent_ms, step->now_ms);
            else if (step->kind != END)
                assert_row(cases[i].name, election_observe(&election, step->lease, step->now_ms) ==
                                              (step->kind == WRITES));
        }
        assert_row(cases[i].name, election.state == cases[i].state);
        election_done(&election);
    }
}

TEST(a_frozen_leader_learns_it_from_the_clock_alone)
{
    struct election election = {.identity = "us"};

    assert_false(election_is_current(&election, 0));
    election_written(&election, 1000, 1500);
    assert_true(election_is_current(&election, 10999));
    assert_false(election_is_current(&election, 11000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rules),
        cmocka_unit_test(a_frozen_leader_learns_it_from_the_clock_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
