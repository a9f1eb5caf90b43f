/* The timeline, streams, events and graphs. */

#include <pthread.h>
#include <signal.h>

#include "cuda/sim/kernels_testing.h"

static struct sim_record record;

static struct sim_process recorded(struct tenant tenant)
{
    assert_true(sim_record_read("root", 0, &record));
    return sim_record_process(&record, tenant.pid);
}

/* Returns the time between events round the kernel, in ms. */
static int64_t step_time_ms(int64_t ms)
{
    CUevent start = new_event();
    CUevent end = new_event();
    float elapsed_ms;
    OK(CALL(cuEventRecord)(start, NULL));
    OK(step_sleep_ms(ms));
    OK(CALL(cuEventRecord)(end, NULL));
    OK(CALL(cuEventSynchronize)(end));
    OK(CALL(cuEventElapsedTime_v2)(&elapsed_ms, start, end));
    return (int64_t)elapsed_ms;
}

static int64_t step_cpu_ms(int64_t unused)
{
    return clock() / (CLOCKS_PER_SEC / 1000) + unused;
}

TEST(sleeps_add_up_to_gpu_time_and_burn_no_cpu)
{
    struct tenant tenant = started_tenant();
    int64_t cpu_ms = tenant_run(tenant, step_cpu_ms, 0);
    assert_true(tenant_run(tenant, step_time_ms, 400) >= 400);
    assert_true(tenant_run(tenant, step_cpu_ms, 0) - cpu_ms < 200);
    assert_int_equal(recorded(tenant).gpu_ns / MS, 400);
    assert_int_equal(recorded(tenant).kernels, 1);
    assert_int_equal(record.switches, 0);
}

TEST(contexts_take_turns_and_events_include_the_others_turns)
{
    struct tenant hog = started_tenant();
    struct tenant tenant = started_tenant();
    assert_int_equal(tenant_run(hog, step_sleep_ms, 600000), 0);
    assert_true(tenant_run(tenant, step_time_ms, 200) >= 300);
    assert_int_equal(recorded(tenant).gpu_ns / MS, 200);
    assert_true(record.switches >= 100);
}

TEST(a_stopped_or_killed_process_blocks_nobody)
{
    static const int signals[] = {SIGSTOP, SIGKILL};
    struct tenant tenant = started_tenant();
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        struct tenant hog = started_tenant();
        assert_int_equal(tenant_run(hog, step_sleep_ms, 600000), 0);
        kill(hog.pid, signals[i]);
        assert_true(tenant_run(tenant, step_time_ms, 10) >= 10);
        tenant_kill(hog);
        assert_true(!recorded(hog).alive && recorded(hog).gpu_ns > 0 && recorded(hog).bytes == 0);
    }
}

TENANT_TEST(only_blocking_streams_wait_for_the_legacy_one, started_tenant())
{
    CUfunction increment = load(INCREMENT_X);
    CUstream apart = new_stream(CU_STREAM_NON_BLOCKING);
    _Atomic uint32_t *counts = new_words(2);
    _Atomic uint32_t *flag = hold(NULL);
    OK(launch(increment, CU_STREAM_PER_THREAD, (uintptr_t)&counts[0]));
    OK(launch(increment, apart, (uintptr_t)&counts[1]));
    OK(CALL(cuStreamSynchronize)(apart));
    EXPECT(counts[0] * 10 + counts[1], 1);
    EXPECT(CALL(cuStreamQuery_ptsz)(NULL), CUDA_ERROR_NOT_READY);
    *flag = 1;
    OK(CALL(cuStreamSynchronize_ptsz)(NULL));
    EXPECT(counts[0], 1);

    CUevent all = new_event();
    flag = hold(apart);
    OK(CALL(cuStreamQuery)(NULL));
    OK(CALL(cuCtxRecordEvent)(NULL, all));
    EXPECT(CALL(cuEventQuery)(all), CUDA_ERROR_NOT_READY);
    OK(CALL(cuStreamDestroy_v2)(apart));
    EXPECT(launch(increment, apart, 0), CUDA_ERROR_INVALID_HANDLE);
    *flag = 1;
    OK(CALL(cuEventSynchronize)(all));
}

static void note_refusal(void *word)
{
    *(uint32_t *)word = CALL(cuCtxSynchronize)();
}

TENANT_TEST(copies_and_host_functions_run_when_the_stream_reaches_them, started_tenant())
{
    CUdeviceptr device;
    _Atomic uint32_t *words = new_words(3);
    OK(CALL(cuMemAlloc_v2)(&device, 4));
    _Atomic uint32_t *flag = hold(NULL);
    OK(CALL(cuMemcpyHtoDAsync_v2)(device, (void *)&words[0], 4, NULL));
    OK(CALL(cuMemcpyDtoHAsync_v2)((void *)&words[1], device, 4, NULL));
    OK(CALL(cuLaunchHostFunc)(NULL, note_refusal, (void *)&words[2]));
    words[0] = 7;
    EXPECT(words[2], 0);
    *flag = 1;
    OK(step_synchronize(0));
    EXPECT(words[1], 7);
    EXPECT(words[2], CUDA_ERROR_NOT_PERMITTED);
}

static _Atomic int launched;

static void *flood(void *stream)
{
    OK(step_start(0));
    for (CUfunction function = load(SLEEP_X_NS); launched < 2000; launched++)
        OK(launch(function, stream, 1));
    return NULL;
}

TENANT_TEST(a_launch_waits_while_the_queue_is_full, started_tenant())
{
    pthread_t thread;
    CUstream stream = new_stream(0);
    _Atomic uint32_t *flag = hold(stream);
    OK(pthread_create(&thread, NULL, flood, stream));
    while (launched < 1023)
        usleep(1000);
    usleep(50000);
    EXPECT(launched, 1023);
    *flag = 1;
    OK(pthread_join(thread, NULL));
}

TENANT_TEST(captured_work_runs_only_when_its_graph_is_launched, started_tenant())
{
    CUfunction increment = load(INCREMENT_X);
    CUstream origin = new_stream(0);
    CUstream side = new_stream(0);
    CUevent event = new_event();
    _Atomic uint32_t *count = new_words(1);
    CUgraph graph;
    for (int joined = 0; joined < 2; joined++) {
        OK(CALL(cuStreamBeginCapture_v2)(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
        OK(CALL(cuMemsetD32Async)((uintptr_t)count, 40, 1, origin));
        OK(CALL(cuEventRecord)(event, origin));
        OK(CALL(cuStreamWaitEvent)(side, event, 0));
        OK(launch(increment, side, (uintptr_t)count));
        OK(CALL(cuEventRecord)(event, side));
        OK(joined ? CALL(cuStreamWaitEvent)(origin, event, 0) : 0);
        EXPECT(CALL(cuStreamEndCapture)(origin, &graph),
               joined ? 0 : CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    }
    CUgraph outer;
    CUgraphNode child;
    CUgraphExec exec;
    CUDA_KERNEL_NODE_PARAMS more = {
        increment, 1, 1, 1, 1, 1, 1, 0, .kernelParams = (void *[]){&count}};
    OK(CALL(cuGraphCreate)(&outer, 0));
    OK(CALL(cuGraphAddChildGraphNode)(&child, outer, NULL, 0, graph));
    OK(CALL(cuGraphAddKernelNode_v2)(&(CUgraphNode){0}, outer, &child, 1, &more));
    OK(CALL(cuGraphInstantiateWithFlags)(&exec, outer, 0));
    OK(CALL(cuGraphDestroy)(outer));
    EXPECT(*count, 0);
    OK(CALL(cuGraphLaunch)(exec, origin));
    OK(CALL(cuStreamSynchronize)(origin));
    EXPECT(*count, 42);
}

static void *allocate_elsewhere(void *mode)
{
    OK(step_start(0));
    OK(CALL(cuThreadExchangeStreamCaptureMode)(&(CUstreamCaptureMode){(uintptr_t)mode}));
    return (void *)step_allocate_mib(1);
}

enum misdeed {
    ALLOCATE,
    ALLOCATE_ELSEWHERE,
    ALLOCATE_RELAXED,
    SYNCHRONIZE,
    USE_LEGACY,
    QUERY_EVENT
};

static int64_t commit(enum misdeed misdeed, CUstream stream)
{
    pthread_t thread;
    void *result;
    CUevent event = new_event();
    switch (misdeed) {
    case ALLOCATE:
        return step_allocate_mib(1);
    case SYNCHRONIZE:
        return step_synchronize(0);
    case USE_LEGACY:
        return CALL(cuEventRecord)(event, NULL);
    case QUERY_EVENT:
        OK(CALL(cuEventRecord)(event, stream));
        return CALL(cuEventQuery)(event);
    default:
        result = misdeed == ALLOCATE_RELAXED ? (void *)CU_STREAM_CAPTURE_MODE_RELAXED : NULL;
        OK(pthread_create(&thread, NULL, allocate_elsewhere, result));
        OK(pthread_join(thread, &result));
        return (int64_t)result;
    }
}

TENANT_TEST(what_a_capture_forbids_invalidates_it, started_tenant())
{
    static const struct {
        CUstreamCaptureMode mode;
        enum misdeed misdeed;
        CUresult result;
    } cases[] = {
        {CU_STREAM_CAPTURE_MODE_GLOBAL, ALLOCATE_ELSEWHERE, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED},
        {CU_STREAM_CAPTURE_MODE_GLOBAL, ALLOCATE_RELAXED, CUDA_SUCCESS},
        {CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, ALLOCATE, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED},
        {CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, ALLOCATE_ELSEWHERE, CUDA_SUCCESS},
        {CU_STREAM_CAPTURE_MODE_RELAXED, ALLOCATE, CUDA_SUCCESS},
        {CU_STREAM_CAPTURE_MODE_RELAXED, SYNCHRONIZE, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED},
        {CU_STREAM_CAPTURE_MODE_RELAXED, USE_LEGACY, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT},
        {CU_STREAM_CAPTURE_MODE_RELAXED, QUERY_EVENT, CUDA_ERROR_CAPTURED_EVENT},
    };
    CUstream stream = new_stream(0);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        OK(CALL(cuStreamBeginCapture_v2)(stream, cases[i].mode));
        EXPECT(commit(cases[i].misdeed, stream), cases[i].result);
        EXPECT(CALL(cuStreamEndCapture)(stream, NULL),
               cases[i].result ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(sleeps_add_up_to_gpu_time_and_burn_no_cpu),
        node_test(contexts_take_turns_and_events_include_the_others_turns),
        node_test(a_stopped_or_killed_process_blocks_nobody),
        node_test(only_blocking_streams_wait_for_the_legacy_one),
        node_test(copies_and_host_functions_run_when_the_stream_reaches_them),
        node_test(a_launch_waits_while_the_queue_is_full),
        node_test(captured_work_runs_only_when_its_graph_is_launched),
        node_test(what_a_capture_forbids_invalidates_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
