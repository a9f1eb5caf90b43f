/* The simulated libnvidia-ml.so.1. It only reads the node's files. */

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cuda/sim/nvml_device.h"

#define HANG_POLL_US 10000

const int sim_not_supported = NVML_ERROR_NOT_SUPPORTED;

/* Guards starting and stopping. While there are users, the rest does not change. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int users;
static struct sim_node node;
static struct sim_card_file card_files[SIM_MAX_CARDS]; /* by minor number */

/* Closes only a file that is gone: see page.h. */
static bool open_card(const struct sim_card *card)
{
    struct sim_card_file *file = &card_files[card->minor];
    struct stat status;
    if (file->page && fstat(file->fd, &status) == 0 && status.st_nlink > 0)
        return true;
    sim_card_close(file);
    return sim_card_open(sim_node_root(), card->minor, O_RDONLY, file);
}

static bool load(void)
{
    bool loaded = sim_node_load(&node);
    for (int i = 0; loaded && i < node.card_count; i++)
        loaded = open_card(&node.cards[i]);
    return loaded;
}

nvmlReturn_t nvmlInit_v2(void)
{
    pthread_mutex_lock(&lock);
    bool loaded = users > 0 || load();
    users += loaded;
    pthread_mutex_unlock(&lock);
    return loaded ? NVML_SUCCESS : NVML_ERROR_DRIVER_NOT_LOADED;
}
SAME_AS(nvmlInit, nvmlInit_v2);

nvmlReturn_t nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void)
{
    pthread_mutex_lock(&lock);
    bool started = users > 0;
    users -= started;
    pthread_mutex_unlock(&lock);
    return started ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvml_check(bool arguments_valid)
{
    if (users == 0)
        return NVML_ERROR_UNINITIALIZED;
    return arguments_valid ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

const struct sim_card *nvml_card(nvmlDevice_t device)
{
    for (int i = 0; i < node.card_count; i++)
        if ((void *)device == &node.cards[i])
            return &node.cards[i];
    return NULL;
}

const struct sim_card_file *nvml_file(const struct sim_card *card)
{
    return &card_files[card->minor];
}

nvmlReturn_t nvml_check_card(const struct sim_card *card, bool arguments_valid)
{
    nvmlReturn_t result = nvml_check(card && arguments_valid);
    if (result != NVML_SUCCESS)
        return result;
    const struct sim_faults *faults = &nvml_file(card)->page->faults;
    while (faults->nvml_hangs)
        usleep(HANG_POLL_US);
    return faults->lost ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

static nvmlReturn_t answer_text(const char *text, char *output, unsigned size)
{
    nvmlReturn_t result = nvml_check(text && output);
    if (result != NVML_SUCCESS)
        return result;
    return (unsigned)snprintf(output, size, "%s", text) < size ? NVML_SUCCESS
                                                               : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    return answer_text(SIM_DRIVER_VERSION, version, length);
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned length)
{
    return answer_text("13." SIM_DRIVER_VERSION, version, length);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *cudaDriverVersion)
{
    return ANSWER(true, cudaDriverVersion, SIM_CUDA_VERSION);
}
SAME_AS(nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2);

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount)
{
    return ANSWER(true, deviceCount, (unsigned)node.card_count);
}
SAME_AS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    const struct sim_card *card = index < node.card_count ? &node.cards[index] : NULL;
    return ANSWER_FOR(card, device, (nvmlDevice_t)card);
}
SAME_AS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    nvmlReturn_t result = nvml_check(uuid);
    if (result != NVML_SUCCESS)
        return result;
    for (unsigned i = 0; i < node.card_count; i++) {
        char text[UUID_TEXT_SIZE];
        uuid_format(node.cards[i].uuid, text);
        if (strcmp(text, uuid) == 0)
            return nvmlDeviceGetHandleByIndex_v2(i, device);
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    const struct sim_card *card = nvml_card(device);
    char text[UUID_TEXT_SIZE];
    nvmlReturn_t result = nvml_check_card(card, true);
    if (result != NVML_SUCCESS)
        return result;
    uuid_format(card->uuid, text);
    return answer_text(text, uuid, length);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    const struct sim_card *card = nvml_card(device);
    nvmlReturn_t result = nvml_check_card(card, true);
    return result == NVML_SUCCESS ? answer_text(card->model, name, length) : result;
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index)
{
    const struct sim_card *card = nvml_card(device);
    return ANSWER_FOR(card, index, (unsigned)(card - node.cards));
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minorNumber)
{
    const struct sim_card *card = nvml_card(device);
    return ANSWER_FOR(card, minorNumber, (unsigned)card->minor);
}

nvmlPciInfo_t nvml_pci_info(int bus)
{
    nvmlPciInfo_t pci = {.bus = (uint8_t)bus};
    snprintf(pci.busIdLegacy, sizeof pci.busIdLegacy, "0000:%02X:00.0", pci.bus);
    snprintf(pci.busId, sizeof pci.busId, "00000000:%02X:00.0", pci.bus);
    return pci;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    const struct sim_card *card = nvml_card(device);
    return ANSWER_FOR(card, pci, nvml_pci_info(card->pci_bus));
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    nvmlReturn_t result = ANSWER_FOR(minor ? nvml_card(device) : NULL, major, SIM_COMPUTE_MAJOR);
    return result == NVML_SUCCESS ? ANSWER(true, minor, SIM_COMPUTE_MINOR) : result;
}

static unsigned mig_mode(const struct sim_card *card)
{
    bool on = card && nvml_file(card)->page->faults.mig;
    return on ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
}

nvmlReturn_t nvmlDeviceGetNumGpuCores(nvmlDevice_t device, unsigned *numCores)
{
    const struct sim_card *card = nvml_card(device);
    if (mig_mode(card) == NVML_DEVICE_MIG_ENABLE)
        return NVML_ERROR_NOT_SUPPORTED;
    return ANSWER_FOR(card, numCores,
                      (unsigned)card_multiprocessors(card) * SIM_MULTIPROCESSOR_CORES);
}

static nvmlGpuVirtualizationMode_t virtualization_mode(const struct sim_card *card)
{
    bool guest = card && nvml_file(card)->page->faults.vgpu;
    return guest ? NVML_GPU_VIRTUALIZATION_MODE_VGPU : NVML_GPU_VIRTUALIZATION_MODE_NONE;
}

nvmlReturn_t nvmlDeviceGetVirtualizationMode(nvmlDevice_t device,
                                             nvmlGpuVirtualizationMode_t *pVirtualMode)
{
    const struct sim_card *card = nvml_card(device);
    return ANSWER_FOR(card, pVirtualMode, virtualization_mode(card));
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *currentMode, unsigned *pendingMode)
{
    const struct sim_card *card = pendingMode ? nvml_card(device) : NULL;
    nvmlReturn_t result = ANSWER_FOR(card, currentMode, mig_mode(card));
    return result == NVML_SUCCESS ? ANSWER(true, pendingMode, mig_mode(card)) : result;
}

static nvmlMemory_v2_t memory_info(const struct sim_card *card)
{
    struct sim_record census;
    sim_card_census(&card_files[card->minor], &census);
    return (nvmlMemory_v2_t){
        .version = nvmlMemory_v2,
        .total = (uint64_t)card->memory_bytes,
        .reserved = (uint64_t)card->reserved_bytes,
        .free = (uint64_t)census.free_bytes,
        .used = (uint64_t)(card->memory_bytes - card->reserved_bytes - census.free_bytes),
    };
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    if (memory && memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    const struct sim_card *card = nvml_card(device);
    return ANSWER_FOR(card, memory, memory_info(card));
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    nvmlMemory_v2_t info = {.version = nvmlMemory_v2};
    nvmlReturn_t result = nvmlDeviceGetMemoryInfo_v2(device, &info);
    nvmlMemory_t answer = {.total = info.total, .free = info.free, .used = info.total - info.free};
    return result == NVML_SUCCESS ? ANSWER(true, memory, answer) : result;
}
