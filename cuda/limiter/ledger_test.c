/* Several processes against one limit. */

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "cuda/node_testing.h"
#include "lib/base/text.h"
#include "lib/slice/slice.h"

#define FULL CUDA_ERROR_OUT_OF_MEMORY

static struct tenant holding(struct tenant tenant, int64_t mib)
{
    assert_int_equal(tenant_run(tenant, step_start, 0), 0);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, mib), 0);
    return tenant;
}

static int64_t ledger_mib(int card)
{
    struct slice_usage usage = {0};
    struct error err;
    if (slice_read_usage("slice", node_uuid(card), &usage, &err) < 0)
        fail_msg("%s", err.message);
    return usage.memory_bytes / MIB;
}

TEST(a_killed_process_gives_its_share_back)
{
    node_limit(1000, 0);
    struct tenant victim = holding(tenant_on_slice(), 300);
    struct tenant other = holding(tenant_on_slice(), 100);
    assert_int_equal(tenant_run(other, step_allocate_mib, 2), FULL);
    assert_int_equal(ledger_mib(0), 1000);

    tenant_kill(victim);
    assert_int_equal(ledger_mib(0), 400);
    assert_int_equal(tenant_run(other, step_allocate_mib, 600), 0);
    assert_int_equal(tenant_run(other, step_allocate_mib, 2), FULL);
}

static int64_t churn(int64_t mib)
{
    while (step_allocate_mib(mib) == 0)
        OK(step_free_last(0));
    return 0;
}

TEST(a_process_killed_at_any_moment_blocks_nobody)
{
    node_limit(1000, 0);
    struct tenant survivor = holding(tenant_on_slice(), 100);
    for (unsigned round = 0; round < 50; round++) {
        struct tenant victim = holding(tenant_on_slice(), 2);
        tenant_send(victim, churn, 10);
        usleep(37 * round);
        tenant_kill(victim);
        assert_int_equal(tenant_run(survivor, step_allocate_mib, 602), FULL);
        assert_int_equal(tenant_run(survivor, step_allocate_mib, 600), 0);
        assert_int_equal(tenant_run(survivor, step_free_last, 0), 0);
    }
}

/* It has the second card, since a simulated card has a lock of its own. */
static struct tenant tenant_on_another_slice(void)
{
    struct slice_card card = {.memory_limit_mib = 1000};
    struct error err;

    node_shell(0, "mkdir -p other/slice && cp -rL slice/lib other/slice && "
                  "ln -s $PWD/slice/driver other/slice/driver");
    text_copy(card.uuid, sizeof card.uuid, node_uuid(1));
    if (slice_write("other/slice", &card, 1, &err) < 0)
        fail_msg("%s", err.message);
    assert_int_equal(chdir("other"), 0);
    struct tenant tenant = tenant_on_slice();
    assert_int_equal(chdir(".."), 0);
    assert_int_equal(tenant_run(tenant, step_start, 1), 0);
    return tenant;
}

TEST(a_process_stopped_at_any_moment_holds_up_no_other_slice)
{
    node_limit(1000, 0);
    struct tenant busy = holding(tenant_on_slice(), 2);
    struct tenant other = tenant_on_another_slice();

    tenant_send(busy, churn, 10);
    for (unsigned round = 0; round < 50; round++) {
        usleep(37 * round);
        assert_int_equal(kill(busy.pid, SIGSTOP), 0);
        assert_int_equal(waitid(P_PID, (id_t)busy.pid, &(siginfo_t){0}, WSTOPPED), 0);
        assert_int_equal(tenant_run(other, step_allocate_mib, 600), 0);
        assert_int_equal(tenant_run(other, step_free_last, 0), 0);
        assert_int_equal(kill(busy.pid, SIGCONT), 0);
    }
}

TEST(of_300_processes_at_once_exactly_those_that_fit_start)
{
    node_limit(290 * 300 + 299, 0);
    struct tenant crowd[300];
    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
        crowd[i] = tenant_on_slice();
    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
        tenant_send(crowd[i], step_start, 0);

    int started = 0;
    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++) {
        int64_t result = tenant_receive(crowd[i]);
        assert_true(result == 0 || result == FULL);
        started += result == 0;
    }
    assert_int_equal(started, 290);
    assert_int_equal(node_used_mib(0), 290 * 300);
}

/* The child takes over from the tenant, and lasts until the test closes their socket. */
static int64_t fork_and_carry_on(int64_t unused)
{
    pid_t child = fork();
    if (child == 0)
        return unused;
    waitpid(child, NULL, 0);
    _exit(0);
}

TEST(a_forked_child_neither_spends_nor_keeps_its_parents_share)
{
    node_limit(1000, 0);
    struct tenant family = holding(tenant_on_slice(), 100);
    tenant_run(family, fork_and_carry_on, 0);
    assert_int_equal(tenant_run(family, step_free_last, 0), CUDA_ERROR_NOT_INITIALIZED);
    assert_int_equal(tenant_run(family, step_start, 0), CUDA_ERROR_NOT_INITIALIZED);
    assert_int_equal(ledger_mib(0), 400);

    assert_int_equal(kill(family.pid, SIGKILL), 0);
    assert_int_equal(waitid(P_PID, (id_t)family.pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_int_equal(tenant_run(family, step_allocate_mib, 2), CUDA_ERROR_NOT_INITIALIZED);
    assert_int_equal(ledger_mib(0), 0);
}

/* Only root can also change its user. Returns the new process ID. */
static int64_t become_a_pod(int64_t user)
{
    bool root = geteuid() == 0;
    OK(unshare(root ? CLONE_NEWPID : CLONE_NEWPID | CLONE_NEWUSER));
    fork_and_carry_on(0);
    if (root)
        OK(setuid((uid_t)user));
    return getpid();
}

TEST(pods_with_the_same_process_id_and_other_users_share_the_limit)
{
    node_limit(1000, 0);
    struct tenant pods[] = {tenant_on_slice(), tenant_on_slice()};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(tenant_run(pods[i], become_a_pod, 12345 + i), 1);
        holding(pods[i], 150);
    }
    assert_int_equal(tenant_run(pods[0], step_free_mib, 0), 100);
    assert_int_equal(tenant_run(pods[1], step_allocate_mib, 102), FULL);
}

static int64_t reverse_devices(int64_t unused)
{
    OK(setenv("CUDA_VISIBLE_DEVICES", "1,0", 1));
    return unused;
}

TEST(reordered_devices_are_charged_by_uuid)
{
    node_limit(400, 2000);
    struct tenant tenant = tenant_on_slice();
    tenant_run(tenant, reverse_devices, 0);
    holding(tenant, 1000);
    assert_int_equal(tenant_run(tenant, step_total_mib, 1), 400);
    assert_int_equal(ledger_mib(0), 0);
    assert_int_equal(ledger_mib(1), 1300);
    assert_int_equal(node_used_mib(1), 1300);
}

TEST(free_memory_does_not_follow_the_neighbours)
{
    node_limit(1000, 0);
    struct tenant tenant = holding(tenant_on_slice(), 100);
    struct tenant neighbour = holding(tenant_on_card(), CARD_MIB - 700);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 600), FULL);
    assert_int_equal(tenant_run(tenant, step_free_mib, 0), 600);
    tenant_kill(neighbour);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 600), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(a_killed_process_gives_its_share_back),
        node_test(a_process_killed_at_any_moment_blocks_nobody),
        node_test(a_process_stopped_at_any_moment_holds_up_no_other_slice),
        node_test(of_300_processes_at_once_exactly_those_that_fit_start),
        node_test(a_forked_child_neither_spends_nor_keeps_its_parents_share),
        node_test(pods_with_the_same_process_id_and_other_users_share_the_limit),
        node_test(reordered_devices_are_charged_by_uuid),
        node_test(free_memory_does_not_follow_the_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
