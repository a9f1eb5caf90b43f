/* gpu-probe: shows the GPUs that a CUDA program sees here, and tries their memory. */

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cuda/samples/sample.h"

static const char usage[] =
    "usage: gpu-probe                  name, UUID and memory of each GPU\n"
    "       gpu-probe --json           the same, as JSON\n"
    "       gpu-probe --check          on each GPU, use all that is free and expect no more\n"
    "       gpu-probe --allocate MIB [--hold SECONDS]\n"
    "                                  allocate on the first GPU\n";

struct options {
    enum {
        LIST,
        JSON,
        CHECK,
        ALLOCATE
    } mode;
    size_t allocate_mib;
    unsigned hold_seconds;
};

static void print_json(const struct gpu *gpu)
{
    printf("%s{\"index\": %d, \"name\": \"", gpu->ordinal == 0 ? "" : ",\n ", gpu->ordinal);
    for (const unsigned char *c = (const unsigned char *)gpu->name; *c; c++)
        printf(*c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    printf("\", \"uuid\": \"%s\", \"totalMiB\": %zu, \"freeMiB\": %zu}", gpu->uuid,
           gpu->total_bytes / MIB, gpu->free_bytes / MIB);
}

static bool both_ends_keep_data(CUdeviceptr memory, size_t bytes)
{
    const uint64_t written[2] = {UINT64_C(0x0123456789abcdef), UINT64_C(0xfedcba9876543210)};
    const CUdeviceptr ends[2] = {memory, memory + bytes - sizeof *written};
    uint64_t found[2];
    for (int i = 0; i < 2; i++)
        MUST(cuMemcpyHtoD(ends[i], &written[i], sizeof *written));
    for (int i = 0; i < 2; i++)
        MUST(cuMemcpyDtoH(&found[i], ends[i], sizeof *found));
    return found[0] == written[0] && found[1] == written[1];
}

static bool check(const struct gpu *gpu)
{
    CUdeviceptr all;
    CUresult result = cuMemAlloc(&all, gpu->free_bytes);
    if (result != CUDA_SUCCESS) {
        printf("GPU %d: FAILED: allocating the free %zu MiB: %s\n", gpu->ordinal,
               gpu->free_bytes / MIB, sample_error_name(result));
        return false;
    }

    CUdeviceptr more;
    bool kept = both_ends_keep_data(all, gpu->free_bytes);
    result = cuMemAlloc(&more, MIB);
    bool held = kept && result == CUDA_ERROR_OUT_OF_MEMORY;
    printf("GPU %d: %s: allocated the free %zu MiB, %s; 1 MiB more: %s\n", gpu->ordinal,
           held ? "ok" : "FAILED", gpu->free_bytes / MIB,
           kept ? "wrote and read both ends" : "read back other data", sample_error_name(result));
    return held;
}

static bool allocate(const struct options *options)
{
    sample_open(0);
    CUdeviceptr memory;
    CUresult result = cuMemAlloc(&memory, options->allocate_mib * MIB);
    if (result != CUDA_SUCCESS) {
        printf("allocating %zu MiB: %s\n", options->allocate_mib, sample_error_name(result));
        return false;
    }
    sample_run_until_stopped();
    printf("allocated %zu MiB\n", options->allocate_mib);
    sleep(options->hold_seconds);
    return true;
}

static bool visit_all(const struct options *options, int count)
{
    bool held = true;
    if (options->mode == JSON)
        printf("[");
    for (int i = 0; i < count; i++) {
        struct gpu gpu = sample_open(i);
        if (options->mode == JSON)
            print_json(&gpu);
        else
            sample_print(&gpu);
        if (options->mode == CHECK && !check(&gpu))
            held = false;
        MUST(cuDevicePrimaryCtxRelease(gpu.device));
    }
    if (options->mode == JSON)
        printf("]\n");
    return held;
}

static struct options parse_options(int argc, char **argv)
{
    enum {
        HOLD = 'o',
        HELP = 'h'
    };
    static const struct option known[] = {
        {"json", no_argument, NULL, JSON},
        {"check", no_argument, NULL, CHECK},
        {"allocate", required_argument, NULL, ALLOCATE},
        {"hold", required_argument, NULL, HOLD},
        {"help", no_argument, NULL, HELP},
        {0},
    };
    struct options options = {LIST};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == HELP)
            exit(fputs(usage, stdout) < 0);
        if (option == HOLD)
            options.hold_seconds = sample_number(usage, optarg);
        else if (option == '?' || options.mode != LIST)
            sample_refuse(usage, "give at most one of --json, --check and --allocate");
        else
            options.mode = option;
        if (option == ALLOCATE)
            options.allocate_mib = sample_number(usage, optarg);
    }
    if (optind < argc)
        sample_refuse(usage, "unexpected argument");
    if (options.hold_seconds > 0 && options.mode != ALLOCATE)
        sample_refuse(usage, "--hold needs --allocate");
    return options;
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    int count = sample_start();
    bool succeeded = options.mode == ALLOCATE ? allocate(&options) : visit_all(&options, count);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
