/* The hooks of libnvidia-ml.so.1, which shows the slice and charges nothing. */

#include "cuda/limiter/allowance.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/ledger.h"
#include "cuda/nvml_abi.h"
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

static nvmlReturn_t show_slice(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    struct allowance allowance = {0};
    nvmlReturn_t result = DRIVER(nvmlDeviceGetUUID)(device, allowance.card.uuid, SLICE_UUID_SIZE);
    if (result != NVML_SUCCESS)
        return result;
    if (!allowance_refresh(&allowance))
        return NVML_ERROR_NO_PERMISSION;

    int64_t total = allowance_total_bytes(&allowance);
    int64_t used = 0;
    if (total > 0 && !ledger_peek(allowance.card.uuid, &used))
        return NVML_ERROR_NO_PERMISSION;

    /* Use exceeds a limit that has just shrunk, but callers rely on the parts adding up. */
    memory->total = (unsigned long long)total;
    memory->used = (unsigned long long)(used < total ? used : total);
    memory->free = (unsigned long long)allowance_free_bytes(&allowance, used);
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
