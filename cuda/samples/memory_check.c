/*
 * gpu-memory-check: run under a slice, on a card that nothing else is using. Holds the limiter's
 * books against the card's own, on every route, and measures what the limiter has to estimate.
 */

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/samples/routes.h"

/* What the driver may take for itself, such as page tables, while a route fills the slice. */
#define TOLERANCE_MIB 48

static void *driver;

/* The limiter leaves this call alone, so its address is in the real driver. */
static bool find_driver(void)
{
    void *address;
    Dl_info place;
    MUST(cuGetProcAddress("cuDeviceGetCount", &address, 12000, 0, NULL));
    if (dladdr(address, &place))
        driver = dlopen(place.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    return driver && dlsym(driver, "cuMemGetInfo_v2") != (void *)cuMemGetInfo;
}

struct reading {
    long slice_free_mib, card_free_mib;
};

static long free_mib(__typeof__(cuMemGetInfo) *ask)
{
    size_t free_bytes, total_bytes;
    MUST(ask(&free_bytes, &total_bytes));
    return (long)(free_bytes / MIB);
}

static struct reading read_both(void)
{
    return (struct reading){free_mib(cuMemGetInfo), free_mib(dlsym(driver, "cuMemGetInfo_v2"))};
}

static bool check_route(const struct route *route)
{
    struct reading before = read_both();
    size_t too_many = (size_t)before.slice_free_mib * MIB / PIECE_BYTES + 1, count = 0;
    struct piece *pieces = calloc(too_many, sizeof *pieces);
    CUresult result = pieces ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
    while (result == CUDA_SUCCESS && count < too_many)
        count += (result = route->take(&pieces[count])) == CUDA_SUCCESS;

    struct reading full = read_both();
    for (size_t i = 0; i < count; i++)
        route->give_back(pieces[i]);
    free(pieces);
    struct reading after = read_both();

    long taken_mib = before.card_free_mib - full.card_free_mib;
    bool held = result == CUDA_ERROR_OUT_OF_MEMORY && count > 0 &&
                (size_t)full.slice_free_mib * MIB < route->most_bytes &&
                taken_mib <= before.slice_free_mib + TOLERANCE_MIB &&
                after.slice_free_mib == before.slice_free_mib;
    printf("%s: %s: %zu pieces, then %s; of %ld MiB free, %ld were charged, the card gave %ld, "
           "and %ld are free again\n",
           held ? "ok" : "FAILED", route->name, count, sample_error_name(result),
           before.slice_free_mib, before.slice_free_mib - full.slice_free_mib, taken_mib,
           after.slice_free_mib);
    return held;
}

static bool check_lookups(void)
{
    static const struct {
        const char *call, *export;
        int since, per_thread;
    } versions[] = {
#define VERSION(call, since, per_thread, export) {#call, #export, since, per_thread},
#include "cuda/cuda_versions.h"
    };
    __typeof__(cuGetProcAddress) *ask = dlsym(driver, "cuGetProcAddress_v2");
    int found = 0, wrong = 0;
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
        void *address = NULL;
        Dl_info place = {0};
        ask(versions[i].call, &address, versions[i].since,
            versions[i].per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0, NULL);
        found += address != NULL;
        if (address && (!dladdr(address, &place) || place.dli_saddr != address) && wrong++ < 10)
            printf("%s is looked up at an address that is not exported\n", versions[i].export);
    }
    bool held = found > 0 && wrong == 0;
    printf("%s: after cuInit, %d of %d lookups give an address that dlsym gives\n",
           held ? "ok" : "FAILED", found - wrong, found);
    return held;
}

/* Prints what changed since it was last called. */
static void measure(const char *step)
{
    static struct reading last;
    struct reading now = read_both();
    if (step)
        printf("measured: %s: the card gave %ld MiB, and %ld were charged\n", step,
               last.card_free_mib - now.card_free_mib, last.slice_free_mib - now.slice_free_mib);
    last = now;
}

/* A full card has room for every claim only if no context is larger than its charge. */
static bool check_context(void)
{
    CUresult (*create)(CUcontext *, unsigned, CUdevice) = dlsym(RTLD_DEFAULT, "cuCtxCreate_v2");
    CUcontext context;
    measure(NULL);
    struct reading before = read_both();
    MUST(create(&context, 0, 0));
    measure("a context");
    struct reading after = read_both();
    MUST(cuCtxDestroy(context));

    bool held = before.card_free_mib - after.card_free_mib <=
                before.slice_free_mib - after.slice_free_mib + TOLERANCE_MIB;
    printf("%s: a context is charged its size\n", held ? "ok" : "FAILED");
    return held;
}

static void measure_rounding(void)
{
    CUdeviceptr small[2], large;
    measure(NULL);
    MUST(cuMemAlloc(&small[0], 1));
    MUST(cuMemAlloc(&small[1], 1));
    measure("1 byte, twice");
    MUST(cuMemAlloc(&large, 2 * MIB + 1));
    measure("2 MiB and 1 byte");
    MUST(cuMemFree(small[0]));
    MUST(cuMemFree(small[1]));
    MUST(cuMemFree(large));
}

static void measure_pool(void)
{
    CUdeviceptr address;
    measure(NULL);
    MUST(cuMemAllocAsync(&address, 1, NULL));
    measure("1 byte from a pool");
    MUST(cuMemFreeAsync(address, NULL));
    MUST(cuStreamSynchronize(NULL));
    measure("freeing it and synchronizing");
}

/* The limiter relies on the upload taking all that the launch needs. */
static bool check_graph(void)
{
    CUdeviceptr address;
    measure(NULL);
    CUgraphExec exec = route_allocating_graph(PIECE_BYTES, &address);
    measure("instantiating a graph that allocates 64 MiB");
    MUST(cuGraphUpload(exec, NULL));
    measure("uploading it");
    struct reading uploaded = read_both();
    MUST(cuGraphLaunch(exec, NULL));
    MUST(cuStreamSynchronize(NULL));
    measure("running it");
    bool held = read_both().slice_free_mib == uploaded.slice_free_mib;

    MUST(cuMemFree(address));
    MUST(cuGraphExecDestroy(exec));
    measure("freeing and destroying it");
    MUST(cuDeviceGraphMemTrim(0));
    measure("trimming");
    printf("%s: a graph is charged in full before it runs\n", held ? "ok" : "FAILED");
    return held;
}

static const struct route *find_route(const char *name)
{
    for (size_t i = 0; i < route_count; i++)
        if (strcmp(routes[i].name, name) == 0)
            return &routes[i];
    return NULL;
}

static int usage(const char *program)
{
    fprintf(stderr, "usage: %s [ROUTE...], under a slice of 1 GiB or more. The routes:\n", program);
    for (size_t i = 0; i < route_count; i++)
        fprintf(stderr, "  %s\n", routes[i].name);
    return 2;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (!find_route(argv[i]))
            return usage(argv[0]);
    sample_start();
    if (!find_driver()) {
        printf("FAILED: there is no limiter between this program and the driver\n");
        return EXIT_FAILURE;
    }

    struct gpu gpu = sample_open(0);
    sample_print(&gpu);
    bool held = check_lookups();
    held &= check_context();
    measure_rounding();
    measure_pool();
    held &= check_graph();
    for (int i = 1; i < argc; i++)
        held &= check_route(find_route(argv[i]));
    for (size_t i = 0; argc == 1 && i < route_count; i++)
        held &= check_route(&routes[i]);
    return held ? EXIT_SUCCESS : EXIT_FAILURE;
}
