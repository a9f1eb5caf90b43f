#include "lib/net/loop.h"

#include <signal.h>
#include <sys/resource.h>

#include "lib/base/testing.h"
#include "lib/net/timer.h"

static void quit(void *data)
{
    loop_quit(data);
}

static void count(void *data)
{
    ++*(int *)data;
}

static void count_and_interrupt(void *data)
{
    count(data);
    raise(SIGINT);
}

TEST(the_first_signal_calls_back_and_the_second_quits)
{
    auto_cleanup(loop_freep) struct loop *loop = loop_new();
    int calls = 0;

    loop_on_stop(loop, count_and_interrupt, &calls);
    raise(SIGPIPE);
    raise(SIGTERM);
    loop_run(loop);
    assert_int_equal(calls, 1);
}

TEST(a_timer_fires_once_for_its_last_start_and_never_once_stopped)
{
    auto_cleanup(loop_freep) struct loop *loop = loop_new();
    int restarted_calls = 0, stopped_calls = 0;
    struct timer *restarted = timer_new(loop_base(loop), count, &restarted_calls);
    struct timer *stopped = timer_new(loop_base(loop), count, &stopped_calls);
    struct timer *end = timer_new(loop_base(loop), quit, loop);

    timer_start(restarted, 3600000);
    timer_start(restarted, -5);
    timer_start(stopped, 0);
    timer_stop(stopped);
    timer_start(end, 20);
    assert_true(timer_running(restarted));
    loop_run(loop);
    assert_int_equal(restarted_calls, 1);
    assert_int_equal(stopped_calls, 0);
    assert_false(timer_running(restarted));
    timer_free(restarted);
    timer_free(stopped);
    timer_free(end);
}

TEST(a_loop_may_have_as_many_descriptors_as_the_hard_limit_allows)
{
    struct rlimit limit;

    assert_return_code(getrlimit(RLIMIT_NOFILE, &limit), errno);
    assert_return_code(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max}), errno);
    loop_free(loop_new());
    assert_return_code(getrlimit(RLIMIT_NOFILE, &limit), errno);
    assert_int_equal(limit.rlim_cur, limit.rlim_max);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_signal_calls_back_and_the_second_quits),
        cmocka_unit_test(a_timer_fires_once_for_its_last_start_and_never_once_stopped),
        cmocka_unit_test(a_loop_may_have_as_many_descriptors_as_the_hard_limit_allows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
