#include "agent/tenants.h"

#include <sys/mount.h>

#include "agent/auditor.h"
#include "agent/host_testing.h"
#include "agent/slices.h"
#include "agent/sweep.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/scratch_testing.h"
#include "lib/slice/slice.h"

#define RECORD_A "n/state/handles/" NAMESPACE "_gpupool-000000000000000a_a.json"

static void resize_a(int64_t mib)
{
    ledger.items[0].allocations.items[0].portion = (struct portion){mib, mib, .spills = false};
    host_pass();
}

static void fill(const char *path)
{
    static const char block[4096];
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    for (int i = 0; i < 16384 && write(fd, block, sizeof block) > 0; i++)
        continue;
    assert_int_equal(errno, ENOSPC);
}

TEST(a_pod_comes_and_goes_and_either_may_be_repeated)
{
    start_pod("a", 3000);
    auto_free char *first = read_spec_a();
    assert_contains(first, "\"kind\":\"gpupool.io/gpu\",\"devices\":[{\"name\":\"a.a\"");
    assert_contains(first, SLICE_A "/limits\",\"containerPath\":\"" SLICE_LIMITS_DIR
                                   "\",\"options\":[\"ro\"");
    assert_contains(first, "/etc/ld.so.preload");
    assert_contains(first, "ALIYUN_COM_GPU_MEM_DEV=9\",\"ALIYUN_COM_GPU_MEM_IDX=0");
    assert_int_equal(limit_of_a(), 3000);

    host_restart();
    assert_done(file_remove_tree(SPEC_A, &err));
    assert_done(host_admit("a"));
    auto_free char *second = read_spec_a();
    assert_string_equal(first, second);

    assert_done(tenants_end(tenants, "a", &err));
    assert_done(tenants_end(tenants, "a", &err));
    assert_done(tenants_end(tenants, "never-prepared", &err));
    assert_false(host_pass());
    assert_nothing_is_left();
}

TEST(a_physical_claim_gets_the_bare_driver)
{
    start_pod("a", 0);
    auto_free char *spec = read_spec_a();
    assert_contains(spec, "/dev/nvidia0");
    assert_null(strstr(spec, "/opt/gpupool"));
    assert_null(strstr(spec, "/lib/libcuda"));
    assert_contains(spec, "/usr/bin/gpupool-smi");
    assert_int_equal(count_files("n/state/slices"), 0);
}

TEST(a_shared_slice_lasts_until_its_last_pod_ends)
{
    start_pod("a", 3000);
    *vec_add(&ledger.items[0].holders) =
        (struct holder){.handle = xstrdup(fixture_handle_name("b").text)};
    assert_done(host_admit("b"));
    assert_int_equal(count_files("n/state/slices"), 1);

    assignments_done(&ledger);
    assert_done(tenants_end(tenants, "a", &err));
    host_pass();
    assert_int_equal(limit_of_a(), 3000);
    assert_done(tenants_end(tenants, "b", &err));
    host_pass();
    assert_nothing_is_left();
}

TEST(an_agent_that_stops_leaves_only_the_mounts_that_are_in_use)
{
    start_pod("a", 3000);
    start_pod("b", 3000);
    int process = hold_in_a(2000);
    assert_done(tenants_end(tenants, "a", &err));
    sweep_before_exit(tenants);
    assert_int_equal(count_files("n/state/slices"), 2);

    close(process);
    sweep_before_exit(tenants);
    assert_int_equal(count_files("n/state/slices"), 1);
    assert_done(tenants_end(tenants, "b", &err));
    sweep_before_exit(tenants);
    assert_int_equal(count_files("n/state/slices"), 0);

    host_restart();
    assert_int_equal(map_count(&tenants->records), 2);
    host_pass();
    assert_nothing_is_left();
}

TEST(a_resize_applies_at_once_and_a_shrink_waits_for_the_memory)
{
    start_pod("a", 3000);
    int process = hold_in_a(2000);

    resize_a(5000);
    assert_int_equal(limit_of_a(), 5000);

    ledger.items[0].shrunk_generation = 2;
    resize_a(2000);
    assert_int_equal(count_over_limit(), 0);
    resize_a(1999);
    assert_int_equal(limit_of_a(), 1999);
    assert_int_equal(count_over_limit(), 1);
    close(process);
    assert_int_equal(count_over_limit(), 0);
}

TEST(a_pod_keeps_its_limits_without_the_ledger_until_it_ends)
{
    start_pod("a", 3000);
    int process = hold_in_a(2000);

    assignments_done(&ledger);
    host_restart();
    assert_false(host_pass());
    assert_int_equal(limit_of_a(), 3000);

    assert_done(tenants_end(tenants, "a", &err));
    host_restart();
    assert_true(host_pass());
    assert_int_equal(limit_of_a(), 1);
    assert_int_equal(count_files("n/cdi"), 0);

    close(process);
    assert_false(host_pass());
    assert_nothing_is_left();
}

TEST(a_damaged_record_is_rebuilt_and_its_pod_loses_nothing)
{
    static const char *const contents[] = {"", "{\"version\":1,\"boo", "[]", "{\"version\":2}"};
    start_pod("a", 3000);
    scratch_write("n/image/libcuda.so.1", "second");

    for (size_t i = 0; i < ARRAY_SIZE(contents); i++) {
        scratch_write(RECORD_A, contents[i]);
        host_restart();
        sweep(tenants, &(struct assignments){0}, NULL);
        resize_a(4000 + (int64_t)i);
        assert_int_equal(limit_of_a(), 4000 + i);
        assert_int_equal(count_files("n/cdi"), 1);
        assert_int_equal(count_files("n/state/limiter"), 1);
    }
}

TEST(damaged_limits_are_mended_at_the_start)
{
    start_pod("a", 3000);
    scratch_write(SLICE_A "/limits/" SLICE_LIMITS_FILE, "");
    host_restart();
    host_pass();
    assert_int_equal(limit_of_a(), 3000);
}

TEST(what_a_reboot_or_a_kill_leaves_is_swept_and_nothing_else)
{
    start_pod("a", 3000);
    assert_done(record_save(map_get(&tenants->records, "a"), tenants->records_dir, "old", &err));
    assert_return_code(umount(SLICE_A), errno);
    scratch_write(RECORD_A ".tmp", "{");
    scratch_write("n/cdi/gpupool.io-gpu_b.json.tmp", "{");
    scratch_write("n/cdi/nvidia.yaml", "");

    host_restart();
    host_pass();
    assert_return_code(unlink("n/cdi/nvidia.yaml"), errno);
    assert_nothing_is_left();
}

TEST(an_old_limiter_stays_until_its_last_pod_ends)
{
    start_pod("a", 3000);
    auto_free char *before = read_spec_a();
    auto_free char *old = xasprintf("n/state/limiter/%s/lib/libcuda.so.1", tenants->limiter);

    scratch_write("n/image/libcuda.so.1", "second");
    host_restart();
    start_pod("b", 3000);
    assert_done(host_admit("a"));
    host_pass();
    auto_free char *after = read_spec_a();
    auto_buffer struct buffer library = {0};
    assert_string_equal(before, after);
    assert_done(file_read(old, 100, &library, &err));
    assert_string_equal(library.data, "first");
    assert_int_equal(count_files("n/state/limiter"), 2);

    assert_done(tenants_end(tenants, "a", &err));
    host_pass();
    assert_int_equal(count_files("n/state/limiter"), 1);
    assert_int_equal(access(old, F_OK), -1);
}

TEST(a_full_disk_stops_new_pods_and_nothing_else)
{
    start_pod("a", 3000);
    fill("n/filler");

    fixture_book(&ledger, (struct sketch){"b", 3000});
    assert_int_equal(host_admit("b"), -ENOSPC);
    assert_int_equal(count_files("n/cdi"), 1);

    host_restart();
    resize_a(2000);
    assert_int_equal(limit_of_a(), 2000);
    assert_done(tenants_end(tenants, "a", &err));
    host_pass();
    assert_nothing_is_left();
}

TEST(a_tenant_can_fill_only_its_own_slice)
{
    start_pod("a", 3000);
    fill(SLICE_A "/shared/filler");
    resize_a(2000);
    assert_int_equal(limit_of_a(), 2000);
    start_pod("b", 3000);
}

TEST(a_second_agent_is_kept_out)
{
    struct tenants *second;
    assert_int_equal(tenants_new(&settings, &second, &err), -EWOULDBLOCK);
    assert_contains(err.message, "another agent");
}

#define auto_auditor auto_cleanup(auditor_done)

/* The driver lists these processes, up to one that holds nothing, for twelve seconds. */
static void audit(struct auditor *auditor, const struct process *processes)
{
    for (int second = 0; second < 12; second++) {
        auto_survey struct survey *survey = fixture_survey(auditor->survey_ms + 1000, 0);
        survey->cards.items[0].lists_processes = true;
        for (const struct process *process = processes; process->mib; process++)
            *vec_add(&survey->cards.items[0].processes) = *process;
        auditor_run(auditor, tenants->slices_dir, &ledger, survey);
    }
}

static int64_t unseen_in(const char *claim)
{
    return slices_unseen_mib(tenants->slices_dir, claim, CARD);
}

TEST(unseen_memory_is_charged_to_its_own_claim_and_holds_up_a_shrink)
{
    auto_auditor struct auditor auditor = {0};

    start_pod("a", 4000);
    start_pod("b", 4000);
    auto_fd int process = hold_in_a(1000);
    audit(&auditor, (struct process[]){{.mib = 1500, .pod_uid = "a"}, {.mib = 2000}, {0}});
    assert_int_equal(unseen_in("a"), 500);
    assert_int_equal(unseen_in("b"), 0);

    ledger.items[0].shrunk_generation = 2;
    resize_a(1200);
    assert_int_equal(unseen_in("a"), 500);
    assert_int_equal(count_over_limit(), 1);

    audit(&auditor, (struct process[]){{.mib = 1000, .pod_uid = "a"}, {0}});
    assert_int_equal(limit_of_a(), 1200);
    assert_int_equal(count_over_limit(), 0);
    assert_false(auditor.unsettled);
}

TEST(the_claims_of_one_pod_are_told_apart_by_their_mounts)
{
    auto_auditor struct auditor auditor = {0};

    start_pod("a", 4000);
    start_pod("b", 4000);
    text_copy(ledger.items[1].holders.items[0].pod_uid, UID_SIZE, "a");
    audit(&auditor,
          (struct process[]){
              {.mib = 100, .pod_uid = "a", .slice_device = slices_device(tenants->slices_dir, "a")},
              {.mib = 200, .pod_uid = "a", .slice_device = slices_device(tenants->slices_dir, "b")},
              {.mib = 10, .pod_uid = "a"},
              {0}});
    assert_int_equal(unseen_in("a"), 110);
    assert_int_equal(unseen_in("b"), 200);
}

TEST(of_the_pods_that_share_a_claim_the_one_outside_the_ledger_offends)
{
    const struct slice_ledger_owner owner = {.pid = 1, .pid_namespace = 71};
    auto_auditor struct auditor auditor = {0};
    auto_cleanup(inventory_done) struct inventory during = {0}, after = {0};

    start_pod("a", 4000);
    *vec_add(&ledger.items[0].holders) = (struct holder){.pod_uid = "z"};
    auto_fd int process = hold_in_a(4000);
    assert_int_equal(pwrite(process, &owner, sizeof owner, slice_ledger_owner_offset(0)),
                     sizeof owner);
    struct process processes[] = {{.mib = 4000, .pod_uid = "a", .pid_namespace = 71},
                                  {.mib = 500, .pod_uid = "z", .pid_namespace = 72},
                                  {0}};
    audit(&auditor, processes);
    auditor_report(&auditor, &during);
    assert_int_equal(during.offenders.count, 1);
    assert_contains(inventory_offender(&during, "z")->message, "holds 4500 MiB of " CARD);

    processes[1].mib = 0;
    audit(&auditor, processes);
    auditor_report(&auditor, &after);
    assert_int_equal(after.offenders.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(a_pod_comes_and_goes_and_either_may_be_repeated),
        node_test(a_physical_claim_gets_the_bare_driver),
        node_test(a_shared_slice_lasts_until_its_last_pod_ends),
        node_test(an_agent_that_stops_leaves_only_the_mounts_that_are_in_use),
        node_test(a_resize_applies_at_once_and_a_shrink_waits_for_the_memory),
        node_test(a_pod_keeps_its_limits_without_the_ledger_until_it_ends),
        node_test(a_damaged_record_is_rebuilt_and_its_pod_loses_nothing),
        node_test(damaged_limits_are_mended_at_the_start),
        node_test(what_a_reboot_or_a_kill_leaves_is_swept_and_nothing_else),
        node_test(an_old_limiter_stays_until_its_last_pod_ends),
        node_test(unseen_memory_is_charged_to_its_own_claim_and_holds_up_a_shrink),
        node_test(the_claims_of_one_pod_are_told_apart_by_their_mounts),
        node_test(of_the_pods_that_share_a_claim_the_one_outside_the_ledger_offends),
        node_test(a_full_disk_stops_new_pods_and_nothing_else),
        node_test(a_tenant_can_fill_only_its_own_slice),
        node_test(a_second_agent_is_kept_out),
    };
    return cmocka_run_group_tests(tests, host_enter_namespace, scratch_leave);
}
