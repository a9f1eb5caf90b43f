/* Devices, contexts and errors. */

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cuda/runtime/exercise/exercise.h"

static int device_now(void)
{
    int device;
    OK(cudaGetDevice(&device));
    return device;
}

static bool is_active(int device)
{
    int active;
    OK(cuDevicePrimaryCtxGetState(device, &(unsigned){0}, &active));
    return active;
}

static void in_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, body, argument));
    OK(pthread_join(thread, NULL));
}

static void listing_devices_starts_no_context_and_loads_nothing(void)
{
    int value;
    struct cudaDeviceProp properties;
    OK(cudaGetDeviceCount(&value));
    EXPECT(value, 2);
    OK(cudaRuntimeGetVersion(&value));
    EXPECT(value, CUDART_VERSION);
    OK(cudaDriverGetVersion(&value));
    TRUE(value >= 12000);
    OK(cudaGetDeviceProperties(&properties, 1));
    EXPECT(device_now(), 0);
    TRUE(!is_active(0) && !is_active(1));
    EXPECT(driver_calls.loads, 0);
}

static int attribute(enum cudaDeviceAttr which)
{
    int value;
    OK(cudaDeviceGetAttribute(&value, which, 1));
    return value;
}

static void properties_agree_with_the_driver_and_are_kept(void)
{
    struct {
        struct cudaDeviceProp p;
        char after;
    } got;
    memset(&got, 0x55, sizeof got);
    int questions = driver_calls.questions;
    OK(cudaGetDeviceProperties(&got.p, 1));
    EXPECT(driver_calls.questions, questions);
    EXPECT(got.after, 0x55);

    char text[256];
    size_t total;
    CUuuid uuid;
    OK(cuDeviceGetName(text, sizeof text, 1));
    OK(strcmp(text, got.p.name));
    OK(cuDeviceGetUuid(&uuid, 1));
    OK(memcmp(uuid.bytes, got.p.uuid.bytes, sizeof uuid.bytes));
    OK(cuDeviceTotalMem(&total, 1));
    EXPECT(got.p.totalGlobalMem, total);
    EXPECT(got.p.sharedMemPerBlock, attribute(cudaDevAttrMaxSharedMemoryPerBlock));
    EXPECT(got.p.maxGridSize[2], attribute(cudaDevAttrMaxGridDimZ));
    EXPECT(got.p.major, attribute(cudaDevAttrComputeCapabilityMajor));
    EXPECT(got.p.multiProcessorCount, attribute(cudaDevAttrMultiProcessorCount));
    EXPECT(got.p.pciBusID, attribute(cudaDevAttrPciBusId));
    EXPECT(got.p.sharedMemPerBlockOptin, attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
    EXPECT(got.p.memoryPoolsSupported, attribute(cudaDevAttrMemoryPoolsSupported));
#if CUDART_VERSION < 13000
    EXPECT(got.p.clockRate, attribute(cudaDevAttrClockRate));
#endif

    int device;
    OK(cudaDeviceGetPCIBusId(text, sizeof text, 1));
    OK(cudaDeviceGetByPCIBusId(&device, text));
    EXPECT(device, 1);
}

static void *expect_no_error(void *unused)
{
    OK(cudaPeekAtLastError());
    return unused;
}

static void the_last_error_is_the_threads_own_and_stays_until_read(void)
{
    EXPECT(cudaSetDevice(2), cudaErrorInvalidDevice);
    OK(cudaSetDevice(0));
    in_thread(expect_no_error, NULL);
    EXPECT(cudaPeekAtLastError(), cudaErrorInvalidDevice);
    EXPECT(cudaGetLastError(), cudaErrorInvalidDevice);
    OK(cudaGetLastError());

    FAILS(cudaSetDevice(-1), cudaErrorInvalidDevice);
    FAILS(cudaGetDeviceCount(NULL), cudaErrorInvalidValue);
    FAILS(cudaGetDeviceProperties(NULL, 0), cudaErrorInvalidValue);
    OK(strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady"));
    OK(strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
    OK(strcmp(cudaGetErrorString(cudaErrorInvalidValue), "invalid value"));
    TRUE(cudaGetErrorName((cudaError_t)12345));
}

static void *use_second_device(void *ret)
{
    EXPECT(device_now(), 0);
    OK(cudaSetDevice(1));
    EXPECT(device_now(), 1);
    *(int **)ret = new_words(1);
    return NULL;
}

static void each_thread_has_a_device_and_follows_the_drivers_context(void)
{
    int *word;
    struct cudaPointerAttributes attributes;
    in_thread(use_second_device, &word);
    EXPECT(device_now(), 0);
    OK(cudaPointerGetAttributes(&attributes, word));
    EXPECT(attributes.device, 1);

    CUcontext second;
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    OK(cuCtxPushCurrent(second));
    EXPECT(device_now(), 1);
    launch_add(word, 7, ONE, ONE, NULL);
    EXPECT(word_at(word), 7);
    OK(cuCtxPopCurrent(&second));
    OK(cuDevicePrimaryCtxRelease(1));
    EXPECT(device_now(), 0);
}

static void settings_can_be_read_back(void)
{
    unsigned flags;
    size_t limit;
    enum cudaFuncCache cache;
    int least, greatest;
    OK(cudaSetDeviceFlags(cudaDeviceScheduleSpin));
    OK(cudaGetDeviceFlags(&flags));
    EXPECT(flags & cudaDeviceScheduleMask, cudaDeviceScheduleSpin);
    FAILS(cudaSetDeviceFlags(1U << 20), cudaErrorInvalidValue);
    OK(cudaInitDevice(1, 0, 0));
    OK(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    OK(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
    EXPECT(limit, 2048);
    OK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    OK(cudaDeviceGetCacheConfig(&cache));
    EXPECT(cache, cudaFuncCachePreferL1);
    OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    TRUE(greatest <= least);
}

#if CUDART_VERSION < 13000
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
cudaError_t first_get_properties(struct cudaDeviceProp *ret,
                                 int device) __asm__("cudaGetDeviceProperties");

static void the_calls_that_version_13_dropped_still_work(void)
{
    size_t limit;
    enum cudaFuncCache cache;
    OK(cudaThreadSetLimit(cudaLimitStackSize, 1024));
    OK(cudaThreadGetLimit(&limit, cudaLimitStackSize));
    OK(cudaThreadSetCacheConfig(cudaFuncCachePreferEqual));
    OK(cudaThreadGetCacheConfig(&cache));
    TRUE(limit == 1024 && cache == cudaFuncCachePreferEqual);
    OK(cudaThreadSynchronize());
    OK(cudaThreadExit());
    TRUE(!is_active(0));

    struct cudaDeviceProp shorter = {.memoryPoolsSupported = -1};
    OK(first_get_properties(&shorter, 0));
    TRUE(shorter.warpSize == 32 && shorter.memoryPoolsSupported == -1);
}
#endif

static void *reset_device(void *unused)
{
    OK(cudaDeviceReset());
    return unused;
}

static void a_fault_outlasts_a_reset(void)
{
    OK(cudaSetDevice(0));
    launch_add((int *)16, 1, ONE, ONE, NULL);
    FAILS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    FAILS(cudaMalloc(&(void *){NULL}, 4), cudaErrorIllegalAddress);
    FAILS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    OK(cudaDeviceReset());
    FAILS(cudaMalloc(&(void *){NULL}, 4), cudaErrorIllegalAddress);
}

static void kernels_load_again_after_a_reset(void)
{
    launch_add(new_words(1), 1, ONE, ONE, NULL);
    OK(cudaDeviceSynchronize());

    int loads = driver_calls.loads;
    in_thread(reset_device, NULL);
    TRUE(!is_active(0));
    EXPECT(device_now(), 0);
    int *word = new_words(1);
    launch_add(word, 3, ONE, ONE, NULL);
    EXPECT(word_at(word), 3);
    EXPECT(driver_calls.loads, loads + 1);
}

static void a_forked_child_is_refused_and_can_exit(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        FAILS(cudaMalloc(&(void *){NULL}, 4), cudaErrorInitializationError);
        FAILS(cudaGetDeviceCount(&status), cudaErrorInitializationError);
        exit(0);
    }
    EXPECT(waitpid(child, &status, 0), child);
    EXPECT(status, 0);
    EXPECT(word_at(new_words(1)), 0);
}

static void the_drivers_calls_can_be_looked_up(void)
{
    void *found;
    enum cudaDriverEntryPointQueryResult status;
    OK(cudaGetDriverEntryPointByVersion("cuStreamQuery", &found, 12000, cudaEnableDefault,
                                        &status));
    EXPECT(found, cuStreamQuery);
    OK(cudaGetDriverEntryPointByVersion("cuNothing", &found, 12000, cudaEnableDefault, &status));
    TRUE(!found && status == cudaDriverEntryPointSymbolNotFound);
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    OK(cudaGetDriverEntryPoint("cuMemAlloc", &found, cudaEnableLegacyStream, NULL));
    EXPECT(found, cuMemAlloc);
}

static void what_is_not_implemented_is_refused(void)
{
    for (int i = 0; i < 2; i++)
        FAILS(cudaDestroyTextureObject(1), cudaErrorNotSupported);
}

const struct part final_parts[] = {PART(a_fault_outlasts_a_reset), {0}};

const struct part device_parts[] = {
    PART(listing_devices_starts_no_context_and_loads_nothing),
    PART(properties_agree_with_the_driver_and_are_kept),
    PART(the_last_error_is_the_threads_own_and_stays_until_read),
    PART(each_thread_has_a_device_and_follows_the_drivers_context),
    PART(settings_can_be_read_back),
#if CUDART_VERSION < 13000
    PART(the_calls_that_version_13_dropped_still_work),
#endif
    PART(kernels_load_again_after_a_reset),
    PART(a_forked_child_is_refused_and_can_exit),
    PART(the_drivers_calls_can_be_looked_up),
    PART(what_is_not_implemented_is_refused),
    {0},
};
