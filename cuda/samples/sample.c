#include "cuda/samples/sample.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

const char *sample_error_name(CUresult result)
{
    const char *name;
    return cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unnamed CUDA error";
}

void sample_must(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s: %.*s: %s (%d)\n", program_invocation_short_name, (int)strcspn(call, "("),
            call, sample_error_name(result), result);
    exit(EXIT_FAILURE);
}

void sample_refuse(const char *usage, const char *reason)
{
    fprintf(stderr, "%s: %s\n%s", program_invocation_short_name, reason, usage);
    exit(2);
}

unsigned sample_number(const char *usage, const char *text)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    if (*end != '\0' || number < 1 || number > INT32_MAX)
        sample_refuse(usage, "amounts are whole numbers from 1 to 2147483647, with no unit");
    return (unsigned)number;
}

double sample_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

void sample_sort(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
}

static void stop(int signal)
{
    (void)signal;
    _exit(EXIT_SUCCESS);
}

void sample_run_until_stopped(void)
{
    /* The first process of a container gets only the signals that it handles. */
    signal(SIGTERM, stop);
    signal(SIGINT, stop);
}

int sample_start(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);

    int count;
    MUST(cuInit(0));
    MUST(cuDeviceGetCount(&count));
    return count;
}

struct gpu sample_open(int ordinal)
{
    struct gpu gpu = {.ordinal = ordinal};
    CUuuid uuid;
    CUcontext context;
    MUST(cuDeviceGet(&gpu.device, ordinal));
    MUST(cuDeviceGetName(gpu.name, sizeof gpu.name, gpu.device));
    MUST(cuDeviceGetUuid(&uuid, gpu.device));
    uuid_format(uuid.bytes, gpu.uuid);

    MUST(cuDevicePrimaryCtxSetFlags(gpu.device, CU_CTX_SCHED_BLOCKING_SYNC));
    MUST(cuDevicePrimaryCtxRetain(&context, gpu.device));
    MUST(cuCtxSetCurrent(context));
    MUST(cuMemGetInfo(&gpu.free_bytes, &gpu.total_bytes));
    return gpu;
}

void sample_print(const struct gpu *gpu)
{
    printf("GPU %d: %s, %s, %zu MiB total, %zu MiB free\n", gpu->ordinal, gpu->name, gpu->uuid,
           gpu->total_bytes / MIB, gpu->free_bytes / MIB);
}
