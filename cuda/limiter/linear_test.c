/* One process against its limit. */

#include <pthread.h>

#include "cuda/node_testing.h"

#define FULL CUDA_ERROR_OUT_OF_MEMORY

static struct tenant started(int64_t limit_mib)
{
    node_limit(limit_mib, 0);
    struct tenant tenant = tenant_on_slice();
    assert_int_equal(tenant_run(tenant, step_start, 0), 0);
    return tenant;
}

TEST(all_that_is_free_can_be_had_and_no_more)
{
    static const struct {
        const char *name;
        int64_t limit_mib, free_mib;
    } cases[] = {
        {"the context comes out of the limit", 640, 340},
        {"an odd MiB is shown, but would cost the card two", 3001, 2700},
        {"more than 32 bits of bytes", 16384, 16084},
        {"the whole card", CARD_MIB, CARD_MIB - 300},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *name = cases[i].name;
        int64_t free_mib = cases[i].free_mib;
        struct tenant tenant = started(cases[i].limit_mib);
        assert_row(name, tenant_run(tenant, step_total_mib, 0) == cases[i].limit_mib);
        assert_row(name, tenant_run(tenant, step_free_mib, 0) == free_mib);
        assert_row(name, tenant_run(tenant, step_allocate_mib, free_mib + 1) == FULL);
        assert_row(name, tenant_run(tenant, step_allocate_mib, free_mib) == 0);
        assert_row(name, tenant_run(tenant, step_allocate_mib, 1) == FULL);
        assert_row(name, node_used_mib(0) == free_mib + 300);
        tenant_kill(tenant);
    }
}

static int64_t allocate_until_full(int64_t bytes)
{
    int64_t count = 0;
    for (CUdeviceptr address; CALL(cuMemAlloc_v2)(&address, (size_t)bytes) == 0;)
        count++;
    return count;
}

TEST(rounding_never_takes_the_card_past_the_limit)
{
    static const struct {
        const char *name;
        int64_t bytes, count;
    } cases[] = {
        {"tiny allocations share blocks", 1, 2 * 4096},
        {"so do halves", MIB, 4},
        {"the end of a block may be wasted", 700000, 4},
        {"over half a block takes a whole one", MIB + 1, 2},
        {"a byte over a block takes two", 2 * MIB + 1, 1},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct tenant tenant = started(305);
        assert_row(cases[i].name,
                   tenant_run(tenant, allocate_until_full, cases[i].bytes) == cases[i].count);
        assert_row(cases[i].name, node_used_mib(0) == 304);
        tenant_kill(tenant);
    }
}

TENANT_TEST(every_linear_route_is_charged_and_refunded, started(400))
{
    CUdeviceptr address;
    size_t pitch;
    EXPECT(CALL(cuMemAllocManaged)(&address, 101 * MIB, CU_MEM_ATTACH_GLOBAL), FULL);
    OK(CALL(cuMemAllocManaged)(&address, 60 * MIB, CU_MEM_ATTACH_GLOBAL));
    EXPECT(step_free_mib(0), 40);
    OK(CALL(cuMemFreeAsync)(address, NULL));

    EXPECT(CALL(cuMemAllocPitch_v2)(&address, &pitch, 4, 101 * MIB / 512, 4), FULL);
    OK(CALL(cuMemAllocPitch_v2)(&address, &pitch, 4, 50 * MIB / 512, 4));
    EXPECT(step_free_mib(0), 50);
    OK(CALL(cuMemFree_v2)(address));
    EXPECT(step_free_mib(0), 100);
}

TENANT_TEST(calls_that_fail_cost_nothing, started(400))
{
    CUdeviceptr address;
    size_t pitch;
    EXPECT(CALL(cuMemAlloc_v2)(NULL, 10 * MIB), CUDA_ERROR_INVALID_VALUE);
    EXPECT(CALL(cuMemAlloc_v2)(&address, 0), CUDA_ERROR_INVALID_VALUE);
    EXPECT(CALL(cuMemAlloc_v2)(&address, SIZE_MAX), FULL);
    EXPECT(CALL(cuMemAllocPitch_v2)(&address, &pitch, 1024, SIZE_MAX / 2, 4), FULL);
    EXPECT(CALL(cuMemFree_v2)(4096), CUDA_ERROR_INVALID_VALUE);
    OK(CALL(cuMemFree_v2)(0));
    EXPECT(step_free_mib(0), 100);

    OK(CALL(cuMemAlloc_v2)(&address, 10 * MIB));
    EXPECT(CALL(cuMemFreeAsync)(address, (CUstream)&address), CUDA_ERROR_INVALID_HANDLE);
    EXPECT(step_free_mib(0), 90);
    OK(CALL(cuMemFree_v2)(address));
    EXPECT(CALL(cuMemFree_v2)(address), CUDA_ERROR_INVALID_VALUE);
    EXPECT(step_free_mib(0), 100);
}

TENANT_TEST(ending_a_context_refunds_it_and_its_memory, started(700))
{
    CUresult (*const ends[])(CUcontext) = {CALL(cuCtxDestroy_v2), CALL(cuCtxDestroy),
                                           CALL(cuCtxDetach)};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        CUcontext context;
        OK(CALL(cuCtxCreate_v4)(&context, NULL, 0, 0));
        OK(step_allocate_mib(50));
        OK(step_allocate_mib(1));
        EXPECT(step_free_mib(0), 48);
        OK(ends[i](context));
        EXPECT(step_free_mib(0), 400);
    }
}

TENANT_TEST(the_primary_context_is_paid_for_once_until_it_ends, started(400))
{
    OK(step_allocate_mib(60));
    OK(step_start(0));
    OK(CALL(cuDevicePrimaryCtxRelease_v2)(0));
    EXPECT(step_free_mib(0), 40);

    OK(CALL(cuDevicePrimaryCtxRelease_v2)(0));
    OK(step_start(0));
    OK(step_allocate_mib(100));

    OK(CALL(cuDevicePrimaryCtxReset_v2)(0));
    EXPECT(step_allocate_mib(2), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(step_start(0));
    EXPECT(step_free_mib(0), 100);
}

TEST(a_new_limit_holds_from_the_next_call)
{
    struct tenant tenant = started(400);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 200), FULL);
    node_limit(500, 0);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 200), 0);

    node_limit(350, 0);
    assert_int_equal(tenant_run(tenant, step_total_mib, 0), 350);
    assert_int_equal(tenant_run(tenant, step_free_mib, 0), 0);
    assert_int_equal(tenant_run(tenant, step_free_last, 0), 0);
    assert_int_equal(tenant_run(tenant, step_free_mib, 0), 50);
}

TENANT_TEST(nvml_shows_the_same_slice, started(3001))
{
    nvmlDevice_t device;
    nvmlMemory_t old;
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    OK(step_allocate_mib(100));
    OK(CALL(nvmlInit)());
    OK(CALL(nvmlDeviceGetHandleByIndex_v2)(0, &device));
    OK(CALL(nvmlDeviceGetMemoryInfo)(device, &old));
    OK(CALL(nvmlDeviceGetMemoryInfo_v2)(device, &memory));
    EXPECT(memory.total, 3001 * MIB);
    EXPECT(memory.used, 400 * MIB);
    EXPECT(memory.free, step_free_mib(0) * MIB);
    EXPECT(old.total, memory.total);
    EXPECT(old.free, memory.free);
    EXPECT(old.used + old.free, old.total);
}

static void *churn(void *context)
{
    OK(CALL(cuCtxSetCurrent)(context));
    for (int i = 0; i < 2000; i++)
        if (step_allocate_mib(1 + i % 7) == 0)
            OK(step_free_last(0));
    return NULL;
}

TENANT_TEST(threads_at_the_limit_leave_the_books_balanced, started(312))
{
    CUcontext context;
    pthread_t threads[8];
    OK(CALL(cuCtxGetCurrent)(&context));
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        OK(pthread_create(&threads[i], NULL, churn, context));
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        OK(pthread_join(threads[i], NULL));
    EXPECT(step_free_mib(0), 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(all_that_is_free_can_be_had_and_no_more),
        node_test(rounding_never_takes_the_card_past_the_limit),
        node_test(every_linear_route_is_charged_and_refunded),
        node_test(calls_that_fail_cost_nothing),
        node_test(ending_a_context_refunds_it_and_its_memory),
        node_test(the_primary_context_is_paid_for_once_until_it_ends),
        node_test(a_new_limit_holds_from_the_next_call),
        node_test(nvml_shows_the_same_slice),
        node_test(threads_at_the_limit_leave_the_books_balanced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
