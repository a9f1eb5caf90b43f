/* What a device says of itself. */

#include <stdio.h>
#include <string.h>

#include "cuda/sim/driver.h"

/* Any other attribute is 0, which for a feature means that the card lacks it. */
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = SIM_COMPUTE_MAJOR,
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = SIM_COMPUTE_MINOR,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MAX_BLOCK_THREADS,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = MAX_MULTIPROCESSOR_THREADS,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = MAX_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = MAX_OPT_IN_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = MAX_OPT_IN_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = MAX_MULTIPROCESSOR_BLOCKS,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
    [CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAX_PITCH] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT] = 512,
    [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1410000,
    [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
    [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS] = 1,
    [CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH] = 1,
    [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED] = 1,
};

static CUresult find_card(CUdevice ordinal, const void *output, const struct sim_card **ret)
{
    struct device *device;
    CUresult result = driver_device(ordinal, &device);
    if (result != CUDA_SUCCESS)
        return result;
    *ret = device->seat.card;
    return output ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    const struct sim_card *card;
    CUresult result = find_card(ordinal, device, &card);
    if (result == CUDA_SUCCESS)
        *device = ordinal;
    return result;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    const struct sim_card *card;
    CUresult result = find_card(dev, len > 0 ? name : NULL, &card);
    if (result == CUDA_SUCCESS)
        snprintf(name, (size_t)len, "%s", card->model);
    return result;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    const struct sim_card *card;
    CUresult result = find_card(dev, uuid, &card);
    if (result == CUDA_SUCCESS)
        memcpy(uuid->bytes, card->uuid, sizeof uuid->bytes);
    return result;
}
SAME_AS(cuDeviceGetUuid, cuDeviceGetUuid_v2);

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    const struct sim_card *card;
    CUresult result = find_card(dev, len > 0 ? pciBusId : NULL, &card);
    if (result == CUDA_SUCCESS)
        snprintf(pciBusId, (size_t)len, "0000:%02X:00.0", card->pci_bus);
    return result;
}

/* The domain and the function may each be left out. */
CUresult cuDeviceGetByPCIBusId(CUdevice *dev, const char *pciBusId)
{
    int count;
    TRY(cuDeviceGetCount(&count));
    REQUIRE(dev && pciBusId && strchr(pciBusId, ':'), CUDA_ERROR_INVALID_VALUE);
    char *rest = (char *)pciBusId;
    unsigned long domain = 0;
    if (strchr(rest, ':') != strrchr(rest, ':')) {
        domain = strtoul(rest, &rest, 16);
        REQUIRE(*rest++ == ':', CUDA_ERROR_INVALID_VALUE);
    }
    unsigned long bus = strtoul(rest, &rest, 16);
    REQUIRE(*rest++ == ':', CUDA_ERROR_INVALID_VALUE);
    unsigned long slot = strtoul(rest, &rest, 16);
    REQUIRE(!*rest || strcmp(rest, ".0") == 0, CUDA_ERROR_INVALID_VALUE);

    for (CUdevice ordinal = 0; ordinal < count; ordinal++) {
        const struct sim_card *card;
        TRY(find_card(ordinal, dev, &card));
        if (domain == 0 && slot == 0 && bus == (unsigned long)card->pci_bus)
            return ANSWER(dev, ordinal);
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev)
{
    const struct sim_card *card;
    CUresult result = find_card(dev, bytes, &card);
    if (result == CUDA_SUCCESS)
        *bytes = (size_t)(card->memory_bytes - card->reserved_bytes);
    return result;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    const struct sim_card *card;
    CUresult result = find_card(dev, pi, &card);
    if (result != CUDA_SUCCESS)
        return result;
    if (attrib < 1 || attrib >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *pi = attrib == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID             ? card->pci_bus
          : attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? card_multiprocessors(card)
                                                               : attributes[attrib];

    struct device *device;
    TRY(driver_device(dev, &device));
    if (attrib == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED && device_is_vgpu(device))
        *pi = 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    const struct sim_card *card;
    const struct sim_card *peer;
    TRY(find_card(dev, canAccessPeer, &card));
    TRY(find_card(peerDev, canAccessPeer, &peer));
    return ANSWER(canAccessPeer, cards_are_linked(card, peer));
}
