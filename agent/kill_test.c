/* The agent is killed before each change that a Prepare or an Unprepare makes. */

#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "agent/host_testing.h"
#include "lib/base/scratch_testing.h"

#define LIMIT_MIB 3000

static int prepare(void)
{
    return host_admit("a");
}

static int unprepare(void)
{
    assignments_done(&ledger);
    return tenants_end(tenants, "a", &err) < 0 || host_pass() ? -1 : 0;
}

/* To die before a call that only looks is the same as to die before the next. */
static bool is_about_to_change_something(pid_t child)
{
    static const uint64_t harmless[] = {SYS_read,  SYS_pread64,    SYS_newfstatat, SYS_fstat,
                                        SYS_statx, SYS_getdents64, SYS_lseek,      SYS_close,
                                        SYS_fcntl, SYS_mmap,       SYS_madvise,    SYS_readlinkat};
    struct __ptrace_syscall_info call;

    assert_return_code(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call), errno);
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
        if (call.entry.nr == harmless[i])
            return false;
    return call.entry.nr != SYS_openat || (call.entry.args[2] & (O_CREAT | O_TRUNC));
}

/* Runs it in a process that makes only so many changes. Returns whether those were enough. */
static bool run_for_calls(int (*step)(void), int calls)
{
    int status = 0;
    pid_t child = fork();

    assert_return_code(child, errno);
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || raise(SIGSTOP) != 0 || step() < 0);

    assert_int_equal(waitpid(child, &status, 0), child);
    assert_return_code(ptrace(PTRACE_SETOPTIONS, child, NULL, (long)PTRACE_O_TRACESYSGOOD), errno);
    while (WIFSTOPPED(status)) {
        calls -= is_about_to_change_something(child);
        assert_return_code(
            calls < 0 ? kill(child, SIGKILL) : ptrace(PTRACE_SYSCALL, child, NULL, NULL), errno);
        assert_int_equal(waitpid(child, &status, 0), child);
    }
    assert_true(WIFEXITED(status) ? WEXITSTATUS(status) == 0 : WTERMSIG(status) == SIGKILL);
    return WIFEXITED(status);
}

static void start_afresh(void)
{
    assert_return_code(host_teardown(NULL), errno);
    host_setup(NULL);
    fixture_book(&ledger, (struct sketch){"a", LIMIT_MIB});
}

/* A runtime may read the spec at any moment, and start a container from it. */
static void assert_whole_or_absent(const char *whole)
{
    if (access(SPEC_A, F_OK) < 0)
        return;
    auto_free char *spec = read_spec_a();
    auto_free char *limiter = xasprintf("n/state/limiter/%s/lib/libcuda.so.1", tenants->limiter);

    assert_string_equal(spec, whole);
    assert_int_equal(limit_of_a(), LIMIT_MIB);
    assert_return_code(access(limiter, R_OK), errno);
}

/* The next agent is asked to prepare the pod again, or only to end it. */
static void kill_everywhere(int (*before)(void), int (*step)(void), bool prepares_again)
{
    start_afresh();
    assert_done(prepare());
    auto_free char *whole = read_spec_a();
    int calls = 0;

    for (bool done = false; !done; calls++) {
        start_afresh();
        if (before)
            assert_done(before());
        done = run_for_calls(step, calls);
        assert_whole_or_absent(whole);

        host_restart();
        host_pass();
        assert_whole_or_absent(whole);
        if (prepares_again) {
            assert_done(prepare());
            assert_return_code(access(SPEC_A, F_OK), errno);
            assert_whole_or_absent(whole);
        }
        assert_done(unprepare());
        assert_nothing_is_left();
    }
    assert_true(calls > 5);
}

TEST(a_prepare_that_is_cut_short_can_be_repeated)
{
    kill_everywhere(NULL, prepare, true);
}

TEST(or_given_up)
{
    kill_everywhere(NULL, prepare, false);
}

TEST(a_repeated_prepare_that_is_cut_short_spoils_nothing)
{
    kill_everywhere(prepare, prepare, true);
}

TEST(an_unprepare_that_is_cut_short_leaves_nothing_once_repeated)
{
    kill_everywhere(prepare, unprepare, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(a_prepare_that_is_cut_short_can_be_repeated),
        node_test(or_given_up),
        node_test(a_repeated_prepare_that_is_cut_short_spoils_nothing),
        node_test(an_unprepare_that_is_cut_short_leaves_nothing_once_repeated),
    };
    return cmocka_run_group_tests(tests, host_enter_namespace, scratch_leave);
}
