/* How the limiter loads, what it exports, and how it refuses. */

#include <dlfcn.h>

#include "cuda/node_testing.h"

#define PROBE ON_SLICE "build/samples/gpu-probe"

TEST(the_libraries_need_only_libc_2_17_and_have_no_constructor)
{
    assert_string_equal(node_shell(0,
                                   "for file in build/lib/limiter/*; do readelf -d $file | "
                                   "grep -E 'NEEDED|INIT|FINI' | sed '/ld-linux/d; s/.* //'; done"),
                        "[libc.so.6]\n[libc.so.6]\n");
    const char *newest =
        node_shell(0, "readelf -V build/lib/limiter/* | grep -o 'GLIBC_[0-9A-Z._]*' | "
                      "sort -V | tail -n 1 | tr -d '\\n'");
    assert_contains(newest, "GLIBC_2.");
    assert_true(strverscmp(newest, "GLIBC_2.17") <= 0);
}

TEST(it_works_under_glibc_2_17)
{
    node_limit(640, 640);
    assert_contains(node_shell(0, "old=" OLD_GLIBC "; $old/ld-2.17.so "
                                  "--library-path slice/lib:$old build/samples/gpu-probe --check"),
                    "ok: allocated the free 340 MiB");
}

TEST(a_program_that_uses_no_gpu_notices_nothing)
{
    assert_string_equal(node_shell(0, "rm -r root; " ON_SLICE "sh -c 'echo well'"), "well\n");
}

TEST(whatever_is_wrong_stops_cuda_with_a_message)
{
    static const struct {
        const char *damage, *message;
    } cases[] = {
        {"rm slice/limits/*", "cannot open its limits"},
        {"truncate -s 100 slice/limits/limits.v1", "are damaged"},
        {"printf x | dd of=slice/limits/limits.v1 conv=notrunc", "are damaged"},
        {"for at in 330 8650; do printf x | dd of=slice/limits/limits.v1 bs=1 seek=$at "
         "conv=notrunc; done",
         "are damaged"},
        {"rm slice/shared/*", "cannot open its ledger"},
        {"truncate -s 100 slice/shared/*", "is damaged"},
        {"rm slice/driver", "cannot load the GPU driver"},
        {"ln -s lib slice/driver", "is the limiter itself"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        node_limit(640, 640);
        node_shell(0, cases[i].damage);
        assert_contains(node_shell(1, PROBE), cases[i].message);
    }
}

TENANT_TEST(nvml_does_not_start_without_limits, tenant_on_slice())
{
    EXPECT(CALL(nvmlInit)(), NVML_ERROR_NO_PERMISSION);
    EXPECT(CALL(nvmlInit_v2)(), NVML_ERROR_NO_PERMISSION);
    EXPECT(CALL(nvmlInitWithFlags)(0), NVML_ERROR_NO_PERMISSION);
}

TEST(a_refused_context_is_explained)
{
    node_limit(299, 0);
    assert_contains(node_shell(1, PROBE), "299 MiB are too small for a CUDA context");
    node_limit(300, 0);
    assert_contains(node_shell(1, PROBE), "is not a card of this container's claim");
}

/* As many threads as an H100 runs at once. */
TEST(a_larger_card_has_larger_contexts)
{
    node_shell(
        0,
        "echo 'default: {model: SIM-TEST, count: 2, memoryMiB: 131072, multiprocessors: 264}' "
        ">cards && build/bin/gpupool-sim --once --plain-files --node-name node --description cards "
        "--library-dir build/lib/sim --driver-root $PWD/root --cdi-dir cdi");
    node_limit(527, 0);
    assert_contains(node_shell(1, PROBE), "too small for a CUDA context, which takes 528 MiB");

    node_limit(1000, 0);
    struct tenant tenant = tenant_on_slice();
    assert_int_equal(tenant_run(tenant, step_start, 0), 0);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 474), CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 472), 0);
    assert_int_equal(node_used_mib(0), 1000);
}

static const char *hooks;

/* Hooks are the strong symbols. */
static struct tenant knowing_the_hooks(void)
{
    hooks = node_shell(0, "nm -D slice/lib/libcuda.so.1 | grep ' T '");
    return tenant_on_slice();
}

/* A lookup that missed a hook would be a way past the limit. */
static void expect_lookup(const char *call, int version, int per_thread, const char *export)
{
    void *address;
    cuuint64_t flags = per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
    OK(CALL(cuGetProcAddress_v2)(call, &address, version, flags, NULL));

    auto_free char *line = xasprintf(" T %s\n", export);
    bool hooked = strstr(hooks, line);
    void *driver = dlopen("slice/driver/libcuda.so.1", RTLD_NOW);
    Dl_info found = {0};
    dladdr(address, &found);

    /* Versions that share an address in the driver are one function, so either hook will do. */
    tenant_expect(found.dli_sname && dlsym(driver, found.dli_sname) == dlsym(driver, export), true,
                  export, __LINE__);
    tenant_expect(address == tenant_symbol(found.dli_sname), hooked, export, __LINE__);
}

TENANT_TEST(every_lookup_gives_the_hook_or_else_the_driver, knowing_the_hooks())
{
    static const struct {
        const char *call;
        int since, per_thread;
        const char *export;
    } versions[] = {
#define VERSION(call, since, per_thread, export) {#call, since, per_thread, #export},
#include "cuda/cuda_versions.h"
    };
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
        expect_lookup(versions[i].call, versions[i].since, versions[i].per_thread,
                      versions[i].export);
}

/* Its answer to every lookup is an address that it does not export. */
static struct tenant on_a_newer_driver(void)
{
    node_shell(0, "rm slice/driver && mkdir slice/driver && "
                  "echo 'static int newer; int cuGetProcAddress_v2(char *call, void **ret) "
                  "{ *ret = &newer; return 0; }' | " NODE_CC
                  " -shared -fPIC -x c -o slice/driver/libcuda.so.1 -");
    return tenant_on_slice();
}

TENANT_TEST(an_unknown_version_is_refused_only_if_the_call_is_limited, on_a_newer_driver())
{
    void *address;
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SUCCESS;
    OK(CALL(cuGetProcAddress_v2)("cuMemAllocHost", &address, 99000, 0, &status));
    EXPECT(address != NULL, true);
    OK(CALL(cuGetProcAddress_v2)("cuMemAlloc", &address, 99000, 0, &status));
    EXPECT(address, NULL);
    EXPECT(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    EXPECT(CALL(cuCtxSynchronize)(), CUDA_ERROR_NOT_FOUND);
}

TENANT_TEST(every_entry_point_is_exported, tenant_on_slice())
{
    static const char *const names[] = {
#define ENTRY(name) #name,
#include "cuda/cuda_entries.h"
#include "cuda/nvml_entries.h"
    };
    EXPECT(ARRAY_SIZE(names) > 1000, true);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        tenant_symbol(names[i]);
    EXPECT(CALL(cuCoredumpGetAttribute)(0, NULL, NULL), CUDA_ERROR_NOT_SUPPORTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(the_libraries_need_only_libc_2_17_and_have_no_constructor),
        node_test(it_works_under_glibc_2_17),
        node_test(a_program_that_uses_no_gpu_notices_nothing),
        node_test(whatever_is_wrong_stops_cuda_with_a_message),
        node_test(nvml_does_not_start_without_limits),
        node_test(a_refused_context_is_explained),
        node_test(a_larger_card_has_larger_contexts),
        node_test(every_lookup_gives_the_hook_or_else_the_driver),
        node_test(an_unknown_version_is_refused_only_if_the_call_is_limited),
        node_test(every_entry_point_is_exported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
