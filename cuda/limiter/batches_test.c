#include "cuda/limiter/batches.h"

#include <sys/param.h>

#include "lib/base/testing.h"

#define US INT64_C(1000)
#define MS (1000 * US)
#define SPAN_NS (5 * MS)

/* A program's cycle: short pieces, then long ones. */
struct mix {
    int64_t shorts, short_ns, longs, long_ns;
};

struct outcome {
    int64_t batches, longest_ns;
};

static struct outcome run(struct batches *batches, struct mix mix, int64_t cycles)
{
    struct outcome outcome = {0};
    int64_t period = mix.shorts + mix.longs;
    for (int64_t piece = 0; piece < cycles * period; outcome.batches++) {
        int64_t count = batches_size(batches, SPAN_NS);
        int64_t elapsed_ns = 0;
        for (int64_t i = 0; i < count; i++)
            elapsed_ns += piece++ % period < mix.shorts ? mix.short_ns : mix.long_ns;
        batches_record(batches, count, elapsed_ns);
        outcome.longest_ns = MAX(outcome.longest_ns, elapsed_ns);
    }
    return outcome;
}

TEST(steady_work_fills_the_span)
{
    for (int64_t piece_ns = US; piece_ns < 1000 * MS; piece_ns *= 10) {
        struct batches batches;
        batches_init(&batches);
        run(&batches, (struct mix){2000000, piece_ns, 0, 0}, 1);
        int64_t expected = MAX(SPAN_NS / piece_ns, 1);
        assert_in_range(batches_size(&batches, SPAN_NS), MAX(expected - 1, 1), expected);
    }
}

TEST(short_work_does_not_admit_a_long_run_of_long_work)
{
    struct batches batches;
    struct mix mix = {700, 20 * US, 150, 20 * MS};
    batches_init(&batches);
    assert_in_range(run(&batches, mix, 1).longest_ns, 0, 500 * MS);
    assert_in_range(run(&batches, mix, 100).longest_ns, 0, 100 * MS);
}

TEST(an_overrun_costs_later_work_few_batches)
{
    struct batches batches;
    batches_init(&batches);
    run(&batches, (struct mix){0, 0, 10, 1000 * MS}, 1);
    int64_t at_best = 1000000 / (SPAN_NS / (20 * US));
    assert_in_range(run(&batches, (struct mix){1000000, 20 * US, 0, 0}, 1).batches, at_best,
                    at_best + 1300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_work_fills_the_span),
        cmocka_unit_test(short_work_does_not_admit_a_long_run_of_long_work),
        cmocka_unit_test(an_overrun_costs_later_work_few_batches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
