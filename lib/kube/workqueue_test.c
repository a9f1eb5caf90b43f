#include "lib/kube/workqueue.h"

#include "lib/base/testing.h"
#include "lib/base/text.h"

#define HOUR_MS 3600000

struct bench {
    struct event_base *base;
    struct workqueue *queue;
    struct buffer handled; /* the keys, one after another */
    struct work *last;
    bool finish_at_once;
};

static void handle(struct work *work, void *data)
{
    struct bench *bench = data;

    buffer_printf(&bench->handled, "%s", work_key(work));
    bench->last = work;
    if (bench->finish_at_once)
        work_done(work);
    event_base_loopbreak(bench->base);
}

static void bench_init(struct bench *bench, size_t max_active)
{
    *bench = (struct bench){.base = xcheck(event_base_new())};
    bench->queue = workqueue_new(bench->base, max_active, handle, bench);
}

static void bench_done(struct bench *bench)
{
    workqueue_free(bench->queue);
    event_base_free(bench->base);
    buffer_done(&bench->handled);
}

#define auto_bench auto_cleanup(bench_done)

/* Runs the loop until it has handled one batch or has nothing left to wait for. */
static const char *next_batch(struct bench *bench)
{
    buffer_done(&bench->handled);
    event_base_dispatch(bench->base);
    return buffer_text(&bench->handled);
}

static void add_each(struct bench *bench, const char *letters)
{
    for (; *letters; letters++)
        workqueue_add(bench->queue, (char[]){*letters, '\0'});
}

TEST(keys_are_handled_once_in_order_from_the_loop)
{
    auto_bench struct bench bench;

    bench_init(&bench, 1);
    bench.finish_at_once = true;
    add_each(&bench, "cabac");
    assert_int_equal(bench.handled.length, 0);
    assert_int_equal(workqueue_count(bench.queue), 3);
    assert_string_equal(next_batch(&bench), "cab");
    assert_int_equal(workqueue_count(bench.queue), 0);
}

TEST(unfinished_work_holds_its_slot)
{
    auto_bench struct bench bench;

    bench_init(&bench, 2);
    add_each(&bench, "abcd");
    assert_string_equal(next_batch(&bench), "ab");
    assert_string_equal(next_batch(&bench), "");
    work_done(bench.last);
    assert_string_equal(next_batch(&bench), "c");
}

TEST(a_key_that_is_added_while_it_is_handled_comes_once_more)
{
    auto_bench struct bench bench;

    bench_init(&bench, 2);
    add_each(&bench, "a");
    assert_string_equal(next_batch(&bench), "a");
    add_each(&bench, "aa");
    assert_string_equal(next_batch(&bench), "");
    work_done(bench.last);
    assert_string_equal(next_batch(&bench), "a");
    work_done(bench.last);
    assert_string_equal(next_batch(&bench), "");
}

TEST(adding_a_key_does_not_end_its_back_off)
{
    auto_bench struct bench bench;

    bench_init(&bench, 1);
    add_each(&bench, "a");
    assert_string_equal(next_batch(&bench), "a");
    work_retry(bench.last);
    add_each(&bench, "ab");
    assert_string_equal(next_batch(&bench), "b");
    work_done(bench.last);
    assert_string_equal(next_batch(&bench), "a");
    work_done(bench.last);
    assert_string_equal(next_batch(&bench), "");
}

TEST(the_earliest_time_holds_and_outlives_other_work)
{
    auto_bench struct bench bench;

    bench_init(&bench, 1);
    workqueue_add_after(bench.queue, "a", HOUR_MS);
    workqueue_add_after(bench.queue, "a", 1);
    workqueue_add_after(bench.queue, "a", INT64_MAX);
    assert_string_equal(next_batch(&bench), "a");

    workqueue_add_after(bench.queue, "a", 1);
    work_done(bench.last);
    assert_string_equal(next_batch(&bench), "a");
    work_done(bench.last);
    assert_int_equal(workqueue_count(bench.queue), 0);
}

TEST(the_loop_gets_a_turn_between_batches)
{
    auto_bench struct bench bench;

    bench_init(&bench, 1);
    bench.finish_at_once = true;
    for (int i = 0; i < 1000; i++) {
        auto_free char *key = xasprintf("%d", i);
        workqueue_add(bench.queue, key);
    }
    next_batch(&bench);
    assert_in_range(workqueue_count(bench.queue), 900, 999);
    while (*next_batch(&bench))
        continue;
    assert_int_equal(workqueue_count(bench.queue), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_handled_once_in_order_from_the_loop),
        cmocka_unit_test(unfinished_work_holds_its_slot),
        cmocka_unit_test(a_key_that_is_added_while_it_is_handled_comes_once_more),
        cmocka_unit_test(adding_a_key_does_not_end_its_back_off),
        cmocka_unit_test(the_earliest_time_holds_and_outlives_other_work),
        cmocka_unit_test(the_loop_gets_a_turn_between_batches),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
