/* The limiter between NVIDIA's own runtimes and drivers, which load with no GPU. */

#include <dlfcn.h>
#include <grp.h>
#include <link.h>

#include "cuda/node_testing.h"

#define NOBODY 65534
#define RUNTIME_ERROR_NOT_PERMITTED 800

static const int drivers[] = {575, 590, 595};
static const struct pair {
    int driver, runtime;
} pairs[] = {{575, 12}, {590, 12}, {595, 12}, {590, 13}, {595, 13}};

static const char *const entries[] = {
#define ENTRY(name) #name,
#include "cuda/cuda_entries.h"
};

static void use_driver(int version)
{
    auto_free char *command = xasprintf(
        "rm slice/driver && ln -s \"$(realpath -e \"${GPUPOOL_CACHE:?}/cuda/driver-%d\")\" "
        "slice/driver && test -e slice/driver/libcuda.so.1",
        version);
    node_shell(0, command);
}

TEST(every_export_of_each_driver_is_the_limiters_too)
{
    for (size_t i = 0; i < ARRAY_SIZE(drivers); i++) {
        use_driver(drivers[i]);
        assert_string_equal(
            node_shell(0,
                       "for part in lib driver; do nm -D --defined-only slice/$part/libcuda.so.1 "
                       "| grep -oE ' cu[A-Z]\\w+$' | sort >$part.names; done; "
                       "test $(wc -l <driver.names) -gt 500 && comm -13 lib.names driver.names"),
            "");
    }
}

/* Each entry point that we hook and the driver has. */
static struct hook {
    const char *name;
    void *ours, *theirs;
} hooks[ARRAY_SIZE(entries)];
static size_t hook_count;
static const char *strong_symbols;

static struct tenant start(int driver)
{
    use_driver(driver);
    strong_symbols = node_shell(0, "nm -D slice/lib/libcuda.so.1 | grep ' T '");
    return tenant_on_slice();
}

static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    tenant_expect(library != NULL, true, library ? path : dlerror(), __LINE__);
    return library;
}

/* The limiter first, so that it is the libcuda.so.1 that a runtime finds. */
static void *load_both(void)
{
    tenant_symbol("cuInit");
    void *driver = load("slice/driver/libcuda.so.1");
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        auto_free char *line = xasprintf(" T %s\n", entries[i]);
        void *theirs = dlsym(driver, entries[i]);
        if (theirs && strstr(strong_symbols, line))
            hooks[hook_count++] = (struct hook){entries[i], tenant_symbol(entries[i]), theirs};
    }
    return driver;
}

/* As root, the driver would create device nodes. */
static void give_up_root(void)
{
    if (geteuid() == 0)
        OK(setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY));
}

/* Whether `ours` is the hook for `theirs` or, if that has none, the very same. */
static bool stands_for(const void *ours, const void *theirs)
{
    bool hooked = false;
    for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
        if (hook->theirs == theirs && hook->ours == ours)
            return true;
        hooked |= hook->theirs == theirs;
    }
    return !hooked && ours == theirs;
}

static bool compare_lookup(void *driver, const char *call, int version, cuuint64_t flags)
{
    __typeof__(cuGetProcAddress_v2) *ask_driver = dlsym(driver, "cuGetProcAddress_v2");
    void *ours = NULL, *theirs = NULL;
    CUdriverProcAddressQueryResult our_status = 0, their_status = 0;
    CUresult result = ask_driver(call, &theirs, version, flags, &their_status);
    bool same = CALL(cuGetProcAddress_v2)(call, &ours, version, flags, &our_status) == result &&
                our_status == their_status && stands_for(ours, theirs);
    tenant_expect(same ? version : 0, version, call, __LINE__);
    return ours != theirs;
}

static int64_t step_compare_lookups(int64_t swapped)
{
    static const int versions[] = {2000,  3000,  3020,  4000,  6050,  7000,  9000,  10000,
                                   10010, 11000, 11020, 11030, 11040, 11070, 12000, 12020,
                                   12030, 12050, 12080, 12090, 13000, 13010, 13020};
    void *driver = load_both();
    give_up_root();
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        auto_free char *call = xasprintf("%.*s", (int)strcspn(entries[i], "_"), entries[i]);
        for (size_t j = 0; j < ARRAY_SIZE(versions); j++) {
            swapped += compare_lookup(driver, call, versions[j], CU_GET_PROC_ADDRESS_LEGACY_STREAM);
            swapped += compare_lookup(driver, call, versions[j],
                                      CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
        }
    }
    return swapped;
}

TEST(every_lookup_gives_the_hook_or_else_the_drivers_answer)
{
    for (size_t i = 0; i < ARRAY_SIZE(drivers); i++)
        assert_true(tenant_run(start(drivers[i]), step_compare_lookups, 0) > 1000);
}

static int64_t step_count_devices(int64_t version)
{
    auto_free char *path = xasprintf("%s/cuda/runtime-%d/libcudart.so.%d", getenv("GPUPOOL_CACHE"),
                                     (int)version, (int)version);
    tenant_symbol("cuInit");
    int (*count_devices)(int *) = dlsym(load(path), "cudaGetDeviceCount");
    give_up_root();
    return count_devices(&(int){0});
}

static int64_t step_load_both(int64_t unused)
{
    load_both();
    return unused;
}

/* The runtime keeps the answers to its lookups among its variables. */
static int count_hooks_kept(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)size;
    for (int i = 0; strstr(library->dlpi_name, "libcudart") && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        void **words = (void **)(library->dlpi_addr + segment->p_vaddr);
        for (void **word = words; word < words + segment->p_memsz / sizeof *word; word++) {
            for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
                tenant_expect(*word == hook->theirs, false, hook->name, __LINE__);
                *(int64_t *)count += *word == hook->ours;
            }
        }
    }
    return 0;
}

static int64_t step_count_hooks_kept(int64_t count)
{
    dl_iterate_phdr(count_hooks_kept, &count);
    return count;
}

TEST(a_runtime_gets_as_far_as_without_us_and_holds_no_way_round_a_hook)
{
    node_limit(1024, 0);
    for (const struct pair *pair = pairs; pair < pairs + ARRAY_SIZE(pairs); pair++) {
        struct tenant tenant = start(pair->driver);
        tenant_run(tenant, step_load_both, 0);
        assert_int_equal(tenant_run(tenant, step_count_devices, pair->runtime),
                         tenant_run(tenant_on_card(), step_count_devices, pair->runtime));
        assert_true(tenant_run(tenant, step_count_hooks_kept, 0) > 40);
    }
}

TEST(a_runtime_does_not_start_without_limits)
{
    for (const struct pair *pair = pairs; pair < pairs + ARRAY_SIZE(pairs); pair++) {
        struct tenant tenant = start(pair->driver);
        tenant_run(tenant, step_load_both, 0);
        assert_int_equal(tenant_run(tenant, step_count_devices, pair->runtime),
                         RUNTIME_ERROR_NOT_PERMITTED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(every_export_of_each_driver_is_the_limiters_too),
        node_test(every_lookup_gives_the_hook_or_else_the_drivers_answer),
        node_test(a_runtime_gets_as_far_as_without_us_and_holds_no_way_round_a_hook),
        node_test(a_runtime_does_not_start_without_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
