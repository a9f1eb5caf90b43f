#include "agent/devices/library.h"

#include <dlfcn.h>
#include <sys/stat.h>

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include "lib/base/clock.h"
#include "lib/base/quantity.h"

#define MAX_CARDS 64
#define MAX_PROCESSES 4096

#define REQUIRED_CALLS(X)                 \
    X(nvmlInit_v2)                        \
    X(nvmlShutdown)                       \
    X(nvmlErrorString)                    \
    X(nvmlSystemGetDriverVersion)         \
    X(nvmlDeviceGetCount_v2)              \
    X(nvmlDeviceGetHandleByIndex_v2)      \
    X(nvmlDeviceGetUUID)                  \
    X(nvmlDeviceGetName)                  \
    X(nvmlDeviceGetMinorNumber)           \
    X(nvmlDeviceGetPciInfo_v3)            \
    X(nvmlDeviceGetCudaComputeCapability) \
    X(nvmlDeviceGetMemoryInfo)

/* Old drivers lack these. */
#define OPTIONAL_CALLS(X)                       \
    X(nvmlDeviceGetMemoryInfo_v2)               \
    X(nvmlDeviceGetComputeRunningProcesses_v3)  \
    X(nvmlDeviceGetGraphicsRunningProcesses_v3) \
    X(nvmlDeviceGetMigMode)

struct library {
    const struct driver_search *search;
    void *handle;
    bool initialised;
    struct stat file;
#define DECLARE(name) __typeof__(name) *(name);
    REQUIRED_CALLS(DECLARE)
    OPTIONAL_CALLS(DECLARE)
#undef DECLARE
};

static int check(const struct library *library, const char *name, nvmlReturn_t result,
                 struct error *err)
{
    if (result != NVML_SUCCESS)
        return error_set(err, EIO, "%s: %s", name, library->nvmlErrorString(result));
    return 0;
}

#define CALL(library, err, name, ...) check(library, #name, (library)->name(__VA_ARGS__), err)

static void library_close(struct library *library)
{
    if (library->initialised)
        library->nvmlShutdown();
    if (library->handle)
        dlclose(library->handle);
    *library = (struct library){.search = library->search};
}

static int library_load(struct library *library, const char *path, struct error *err)
{
    library->handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library->handle)
        return error_set(err, ELIBBAD, "%s", dlerror());

#define LOAD(name) library->name = dlsym(library->handle, #name);
#define REQUIRE(name)   \
    if (!library->name) \
        return error_set(err, ELIBBAD, "%s has no %s", path, #name);
    REQUIRED_CALLS(LOAD)
    OPTIONAL_CALLS(LOAD)
    REQUIRED_CALLS(REQUIRE)
#undef LOAD
#undef REQUIRE
    return 0;
}

static int library_open(struct library *library, const char *root, struct error *err)
{
    const char *host_root = library->search->host_root;
    auto_free char *found = driver_find_library(host_root, root, DRIVER_LIBNVML);
    auto_free char *path = found ? xasprintf("%s%s", host_root, found) : NULL;
    struct stat file;

    if (!path || stat(path, &file) < 0)
        return error_set(err, ENOENT, DRIVER_LIBNVML " has gone from %s", root);
    if (library->initialised && file.st_dev == library->file.st_dev &&
        file.st_ino == library->file.st_ino)
        return 0;

    library_close(library);
    if (library_load(library, path, err) < 0 || CALL(library, err, nvmlInit_v2) < 0)
        return -err->code;
    library->initialised = true;
    library->file = file;
    return 0;
}

static int64_t mib_rounded_up(unsigned long long bytes)
{
    return (int64_t)(bytes / MIB) + (bytes % MIB != 0);
}

static int read_memory(const struct library *library, nvmlDevice_t device, struct card *card,
                       struct error *err)
{
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};

    if (!library->nvmlDeviceGetMemoryInfo_v2 ||
        library->nvmlDeviceGetMemoryInfo_v2(device, &memory) != NVML_SUCCESS) {
        nvmlMemory_t old;
        if (CALL(library, err, nvmlDeviceGetMemoryInfo, device, &old) < 0)
            return -err->code;
        memory = (nvmlMemory_v2_t){.total = old.total, .used = old.used};
    }
    card->gpu.memory_mib = (int64_t)(memory.total / MIB);
    card->gpu.reserved_mib = mib_rounded_up(memory.reserved);
    card->used_mib = mib_rounded_up(memory.used);
    return 0;
}

/* Appends what one of the driver's lists has to `infos`, which has room for MAX_PROCESSES more. */
static bool list_processes(__typeof__(nvmlDeviceGetComputeRunningProcesses_v3) *list,
                           nvmlDevice_t device, nvmlProcessInfo_t *infos, size_t *count)
{
    unsigned int found = MAX_PROCESSES;
    if (!list || list(device, &found, infos + *count) != NVML_SUCCESS)
        return false;
    *count += found;
    return true;
}

static bool is_first_mention(const nvmlProcessInfo_t *infos, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (infos[i].pid == infos[index].pid)
            return false;
    return true;
}

/* A process that both computes and draws is in both lists, with all its memory in each. */
static void read_processes(const struct library *library, nvmlDevice_t device, struct card *card)
{
    auto_free nvmlProcessInfo_t *infos = xcalloc(2 * MAX_PROCESSES, sizeof *infos);
    size_t count = 0;

    card->lists_processes =
        list_processes(library->nvmlDeviceGetComputeRunningProcesses_v3, device, infos, &count);
    list_processes(library->nvmlDeviceGetGraphicsRunningProcesses_v3, device, infos, &count);
    for (size_t i = 0; i < count; i++) {
        if (infos[i].usedGpuMemory == (unsigned long long)NVML_VALUE_NOT_AVAILABLE ||
            !is_first_mention(infos, i))
            continue;
        struct process *process = vec_add(&card->processes);
        process->mib = (int64_t)(infos[i].usedGpuMemory / MIB);
        process_identify("/proc", infos[i].pid, process);
    }
}

static bool is_in_mig_mode(const struct library *library, nvmlDevice_t device)
{
    unsigned int current, pending;
    return library->nvmlDeviceGetMigMode &&
           library->nvmlDeviceGetMigMode(device, &current, &pending) == NVML_SUCCESS &&
           current == NVML_DEVICE_MIG_ENABLE;
}

static int read_card(const struct library *library, nvmlDevice_t device, struct card *card,
                     struct error *err)
{
    char model[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    unsigned int node;
    nvmlPciInfo_t pci;
    int major, minor;

    if (CALL(library, err, nvmlDeviceGetName, device, model, sizeof model) < 0 ||
        CALL(library, err, nvmlDeviceGetMinorNumber, device, &node) < 0 ||
        CALL(library, err, nvmlDeviceGetPciInfo_v3, device, &pci) < 0 ||
        CALL(library, err, nvmlDeviceGetCudaComputeCapability, device, &major, &minor) < 0)
        return -err->code;

    card->minor = node;
    card->gpu.model = xstrndup(model, sizeof model);
    card->gpu.bus_id = xstrndup(pci.busId, sizeof pci.busId);
    card->gpu.compute_capability = xasprintf("%d.%d", major, minor);

    int result = read_memory(library, device, card, err);
    read_processes(library, device, card);
    if (is_in_mig_mode(library, device))
        return error_set(err, ENOTSUP, "MIG mode is on");
    return result;
}

static void add_card(const struct library *library, unsigned int index, struct survey *survey)
{
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    nvmlDevice_t device;
    struct error err;

    if (CALL(library, &err, nvmlDeviceGetHandleByIndex_v2, index, &device) < 0 ||
        CALL(library, &err, nvmlDeviceGetUUID, device, uuid, sizeof uuid) < 0)
        return;

    struct card *card = vec_add(&survey->cards);
    card->gpu.uuid = xstrndup(uuid, sizeof uuid);
    card->gpu.index = index;
    if (read_card(library, device, card, &err) < 0)
        card->gpu.problem = xstrdup(err.message);
}

static int read_driver(struct library *library, const char *root, struct survey *survey,
                       struct error *err)
{
    char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    unsigned int count;

    if (library_open(library, root, err) < 0 ||
        CALL(library, err, nvmlSystemGetDriverVersion, version, sizeof version) < 0 ||
        CALL(library, err, nvmlDeviceGetCount_v2, &count) < 0)
        return -err->code;

    survey->driver_root = xstrdup(root);
    survey->driver_version = xstrndup(version, sizeof version);
    for (unsigned int index = 0; index < count && index < MAX_CARDS; index++)
        add_card(library, index, survey);
    return 0;
}

struct survey *library_survey(struct library *library)
{
    struct survey *survey = xnew(struct survey);
    survey->started_ms = clock_monotonic_ms();

    auto_free char *root = driver_find_root(library->search);
    const char *wanted = library->search->driver_root;
    struct error err;

    if (!root) {
        survey->state = DRIVER_ABSENT;
        survey->problem = xasprintf("no driver: " DRIVER_LIBNVML " is not in %s",
                                    text_empty(wanted) ? "any of the usual places" : wanted);
    } else if (read_driver(library, root, survey, &err) < 0) {
        survey->state = DRIVER_FAILED;
        survey->problem = xasprintf("the driver in %s fails: %s", root, err.message);
    }
    if (survey->state != DRIVER_READY)
        library_close(library);
    return survey;
}

struct library *library_new(const struct driver_search *search)
{
    struct library *library = xnew(struct library);
    library->search = search;
    return library;
}

void library_free(struct library *library)
{
    library_close(library);
    free(library);
}
