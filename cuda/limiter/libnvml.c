/* The hooks of libnvidia-ml.so.1, which shows the slice and charges nothing. */

#include <stdlib.h>

#include "cuda/limiter/allowance.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/ledger.h"
#include "cuda/nvml_abi.h"
#include "lib/slice/grant_page.h"
#include "lib/slice/paths.h"

const struct driver_library driver_library = {
    .path = SLICE_DRIVER_DIR "/" SLICE_LIBNVML,
    .error_unloadable = NVML_ERROR_LIBRARY_NOT_FOUND,
    .error_no_function = NVML_ERROR_FUNCTION_NOT_FOUND,
};

nvmlReturn_t nvmlInit(void)
{
    return allowance_check() ? DRIVER(nvmlInit)() : NVML_ERROR_NO_PERMISSION;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return allowance_check() ? DRIVER(nvmlInit_v2)() : NVML_ERROR_NO_PERMISSION;
}

nvmlReturn_t nvmlInitWithFlags(unsigned flags)
{
    return allowance_check() ? DRIVER(nvmlInitWithFlags)(flags) : NVML_ERROR_NO_PERMISSION;
}

/* The one call that cannot answer with an error code. */
const char *nvmlErrorString(nvmlReturn_t result)
{
    return driver_open() ? DRIVER(nvmlErrorString)(result) : "the GPU driver cannot be loaded";
}

static nvmlReturn_t find_allowance(nvmlDevice_t device, struct allowance *ret)
{
    *ret = (struct allowance){0};
    nvmlReturn_t result = DRIVER(nvmlDeviceGetUUID)(device, ret->card.uuid, SLICE_UUID_SIZE);
    return result != NVML_SUCCESS || allowance_refresh(ret) ? result : NVML_ERROR_NO_PERMISSION;
}

static nvmlReturn_t show_slice(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    struct allowance allowance;
    nvmlReturn_t result = find_allowance(device, &allowance);
    if (result != NVML_SUCCESS)
        return result;

    int64_t total = allowance_total_bytes(&allowance);
    int64_t used = 0;
    if (total > 0 && !ledger_peek(allowance.card.uuid, &used))
        return NVML_ERROR_NO_PERMISSION;

    /* Use exceeds a limit that has just shrunk, but callers rely on the parts adding up. */
    memory->total = (unsigned long long)total;
    memory->free = (unsigned long long)allowance_free_bytes(&allowance, used);
    used += allowance.card.memory_unseen_mib * SLICE_MIB;
    memory->used = (unsigned long long)(used < total ? used : total);
    memory->reserved = memory->total - memory->used - memory->free;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    nvmlReturn_t result = DRIVER(nvmlDeviceGetMemoryInfo_v2)(device, memory);
    return result == NVML_SUCCESS ? show_slice(device, memory) : result;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    nvmlMemory_v2_t slice;
    nvmlReturn_t result = DRIVER(nvmlDeviceGetMemoryInfo)(device, memory);
    if (result == NVML_SUCCESS)
        result = show_slice(device, &slice);
    if (result == NVML_SUCCESS)
        *memory = (nvmlMemory_t){
            .total = slice.total, .free = slice.free, .used = slice.used + slice.reserved};
    return result;
}

/* Only a claim whose work is gated is measured apart from its card. */
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    struct allowance allowance;
    nvmlReturn_t result = DRIVER(nvmlDeviceGetUtilizationRates)(device, utilization);
    if (result == NVML_SUCCESS)
        result = find_allowance(device, &allowance);
    int64_t permille = result == NVML_SUCCESS ? slice_grant_used_permille(allowance.card.uuid) : -1;
    if (permille < 0)
        return result;

    utilization->gpu = (unsigned)(permille + 5) / 10;
    if (utilization->memory > utilization->gpu)
        utilization->memory = utilization->gpu;
    return NVML_SUCCESS;
}

/* The claim's processes that the caller could name. Free the list, even on failure. */
static nvmlReturn_t list_processes(nvmlDevice_t device, struct slice_processes **ret)
{
    struct allowance allowance;
    struct slice_processes *list = *ret = calloc(1, sizeof *list);
    nvmlReturn_t result = list ? find_allowance(device, &allowance) : NVML_ERROR_MEMORY;
    if (result != NVML_SUCCESS || allowance_total_bytes(&allowance) == 0)
        return result;
    if (!ledger_list(allowance.card.uuid, list))
        return NVML_ERROR_NO_PERMISSION;

    int kept = 0;
    for (int i = 0; i < list->count; i++)
        if (list->items[i].pid != 0)
            list->items[kept++] = list->items[i];
    list->count = kept;
    return NVML_SUCCESS;
}

/* Each version of an entry starts with the fields of the one before. */
static nvmlReturn_t show_processes(nvmlDevice_t device, unsigned *count, void *entries, size_t size)
{
    if (!count || (*count > 0 && !entries))
        return NVML_ERROR_INVALID_ARGUMENT;

    struct slice_processes *list;
    nvmlReturn_t result = list_processes(device, &list);
    if (result == NVML_SUCCESS) {
        result = *count < (unsigned)list->count ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
        *count = (unsigned)list->count;
    }
    for (unsigned i = 0; result == NVML_SUCCESS && i < *count; i++) {
        nvmlProcessDetail_v1_t entry = {
            .pid = (unsigned)list->items[i].pid,
            .usedGpuMemory = (unsigned long long)list->items[i].memory_bytes,
            .gpuInstanceId = UINT32_MAX,
            .computeInstanceId = UINT32_MAX,
        };
        memcpy((char *)entries + i * size, &entry, size);
    }
    free(list);
    return result;
}

static nvmlReturn_t show_no_processes(nvmlDevice_t device, unsigned *count, void *entries,
                                      size_t size)
{
    (void)entries, (void)size;
    struct allowance allowance;
    nvmlReturn_t result = count ? find_allowance(device, &allowance) : NVML_ERROR_INVALID_ARGUMENT;
    if (result == NVML_SUCCESS)
        *count = 0;
    return result;
}

/* The driver would list the neighbours, by IDs that may mean nothing here. */
#define PROCESS_LIST(name, entry, show)                                   \
    nvmlReturn_t name(nvmlDevice_t device, unsigned *count, entry *infos) \
    {                                                                     \
        return show(device, count, infos, sizeof *infos);                 \
    }
#define PROCESS_LISTS(name, show)                       \
    PROCESS_LIST(name, nvmlProcessInfo_v1_t, show)      \
    PROCESS_LIST(name##_v2, nvmlProcessInfo_v2_t, show) \
    PROCESS_LIST(name##_v3, nvmlProcessInfo_t, show)

PROCESS_LISTS(nvmlDeviceGetComputeRunningProcesses, show_processes)
PROCESS_LISTS(nvmlDeviceGetGraphicsRunningProcesses, show_no_processes)
PROCESS_LISTS(nvmlDeviceGetMPSComputeRunningProcesses, show_no_processes)

nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t device,
                                                   nvmlProcessDetailList_t *plist)
{
    const unsigned compute_mode = 0;
    if (!plist)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (plist->version != nvmlProcessDetailList_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return (plist->mode == compute_mode ? show_processes : show_no_processes)(
        device, &plist->numProcArrayEntries, plist->procArray, sizeof *plist->procArray);
}

/* Time is measured for the claim, not for its processes. Callers expect these to be optional. */
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *utilization,
                                             unsigned *processSamplesCount,
                                             unsigned long long lastSeenTimeStamp)
{
    (void)device, (void)utilization, (void)processSamplesCount, (void)lastSeenTimeStamp;
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetProcessesUtilizationInfo(nvmlDevice_t device,
                                                   nvmlProcessesUtilizationInfo_t *procesesUtilInfo)
{
    (void)device, (void)procesesUtilInfo;
    return NVML_ERROR_NOT_SUPPORTED;
}
