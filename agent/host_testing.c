#include "agent/host_testing.h"

#include <sched.h>
#include <sys/mount.h>

#include "agent/amounts.h"
#include "agent/sweep.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/scratch_testing.h"
#include "lib/codec/yaml.h"
#include "lib/slice/slice.h"

const struct settings settings = {.driver = {"n/host", ""},
                                  .cdi_dir = "n/cdi",
                                  .state_dir = "n/state",
                                  .limiter_dir = "n/image",
                                  .remote_dir = "n/image/remote",
                                  .server_dir = "n/image"};
struct tenants *tenants;
struct assignments ledger;
struct error err;

int host_enter_namespace(void **state)
{
    scratch_unshare(CLONE_NEWNS);
    assert_return_code(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL), errno);
    return scratch_enter(state);
}

void host_restart(void)
{
    tenants_free(take(tenants));
    assert_done(tenants_new(&settings, &tenants, &err));
}

int host_setup(void **state __attribute__((unused)))
{
    static const char *const files[] = {
        "n/host/lib64/libcuda.so.1", "n/host/lib64/libnvidia-ml.so.1",
        "n/host/dev/nvidiactl",      "n/host/dev/nvidia-uvm",
        "n/host/dev/nvidia0",        "n/image/libcuda.so.1",
        "n/image/libnvidia-ml.so.1", "n/image/gpupool-smi",
        "n/image/gpupool-smi-nvml",
    };
    assert_done(file_make_directories("n", 0700, &err));
    assert_return_code(mount("test", "n", "tmpfs", 0, "size=1m"), errno);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        scratch_write(files[i], "first");
    host_restart();
    return 0;
}

int host_teardown(void **state __attribute__((unused)))
{
    tenants_free(take(tenants));
    assignments_done(&ledger);
    return umount2("n", MNT_DETACH);
}

int host_admit(const char *handle)
{
    auto_survey struct survey *survey = fixture_survey(0, 0);
    auto_record struct record *wanted = fixture_wanted(handle);
    auto_observation struct observation seen = tenants_observe(tenants, &ledger, survey);
    return tenants_admit(tenants, &seen, wanted, &err);
}

void start_pod(const char *name, int64_t mib)
{
    fixture_book(&ledger, (struct sketch){name, mib});
    assert_done(host_admit(name));
}

bool host_pass(void)
{
    auto_survey struct survey *survey = fixture_survey(clock_monotonic_ms(), 0);
    amounts_follow(tenants, &ledger);
    return sweep(tenants, &ledger, survey);
}

int hold_in_a(int64_t mib)
{
    int fd = open(SLICE_A "/shared/" CARD SLICE_LEDGER_SUFFIX, O_RDWR | O_CLOEXEC);
    struct slice_ledger_page page = {
        .magic = SLICE_LEDGER_MAGIC, .version = SLICE_LEDGER_VERSION, .slots_used = 1};
    struct flock lock = slice_ledger_lock(0, F_WRLCK);

    page.bytes[0] = mib * SLICE_MIB;
    assert_int_equal(pwrite(fd, &page, sizeof page, 0), sizeof page);
    assert_return_code(fcntl(fd, F_OFD_SETLK, &lock), errno);
    return fd;
}

size_t count_over_limit(void)
{
    auto_strings struct strings uids = {0};
    amounts_over_limit(tenants, &ledger, &uids);
    return uids.count;
}

size_t count_files(const char *directory)
{
    auto_strings struct strings names = {0};
    assert_done(file_list(directory, &names, &err));
    return names.count;
}

void assert_nothing_is_left(void)
{
    assert_int_equal(count_files("n/cdi"), 0);
    assert_int_equal(count_files("n/state/handles"), 0);
    assert_int_equal(count_files("n/state/slices"), 0);
}

int64_t limit_of_a(void)
{
    struct slice_limits limits = {0};
    assert_done(slice_read_limits(SLICE_A, &limits, &err));
    return limits.cards[0].memory_limit_mib;
}

char *read_spec_a(void)
{
    auto_json json_t *spec = NULL;
    assert_done(yaml_load(SPEC_A, &spec, &err));
    return json_format(spec);
}
