/*
 * Virtual memory management. None of it belongs to a context: nothing here waits for work in
 * flight, is freed with a context, or can be used before cuMemSetAccess.
 */

#include "cuda/sim/vmm.h"

#include <sys/mman.h>
#include <unistd.h>

#include "cuda/sim/space.h"

#define TRAILER_MAGIC UINT64_C(0x31304d4d564d4953) /* "SIMVMM01" */

struct physical {
    struct object object;
    struct store *store;
    CUmemAllocationProp properties;
    struct device *device;
    int handles;
    int mappings;
};

struct window {
    struct mapping mapping;
    struct physical *physical;
};

/* Follows the memory in a file that was exported. */
struct trailer {
    uint64_t magic;
    CUmemAllocationProp properties;
    int64_t minor;
};

struct range {
    CUdeviceptr address;
    size_t bytes;
};

static struct VECTOR(struct range) reservations;
static int64_t on_host;

static void release(void *object)
{
    struct physical *physical = object;
    on_host -= !physical->device;
    store_free(physical->store);
}

bool vmm_has_host_memory(void)
{
    return on_host > 0;
}

static const struct object_type physical_type = {release};

static CUresult find(CUmemGenericAllocationHandle handle, struct physical **ret)
{
    *ret = object_find(&physical_type, (void *)handle);
    return *ret && (*ret)->handles > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

#define ON_PHYSICAL(handle, expression) LOCKED(WITH(physical, find, handle, expression))

static CUresult drop_if_unused(struct physical *physical)
{
    if (physical->handles == 0 && physical->mappings == 0)
        object_destroy(physical);
    return CUDA_SUCCESS;
}

static bool is_whole_pages(size_t bytes)
{
    return bytes > 0 && bytes % PAGE_BYTES == 0;
}

static CUresult reserve(size_t bytes, size_t alignment, CUdeviceptr hint, CUdeviceptr *ret)
{
    REQUIRE(ret && is_whole_pages(bytes) && (alignment & (alignment - 1)) == 0 &&
                hint % PAGE_BYTES == 0,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(bytes <= MAX_BYTES && alignment <= MAX_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
    CUdeviceptr address =
        space_reserve(bytes, alignment > PAGE_BYTES ? alignment : PAGE_BYTES, hint);
    REQUIRE(address, CUDA_ERROR_OUT_OF_MEMORY);
    if (!vector_add(&reservations, (struct range){address, bytes})) {
        space_release(address, bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *ret = address;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    return LOCKED(flags ? CUDA_ERROR_INVALID_VALUE : reserve(size, alignment, addr, ptr));
}

static struct range *reservation_holding(CUdeviceptr address, size_t bytes)
{
    vector_each(range, &reservations)
        if (address >= range->address && bytes <= range->bytes &&
            address - range->address <= range->bytes - bytes)
            return range;
    return NULL;
}

static CUresult unreserve(CUdeviceptr address, size_t bytes)
{
    struct range *range = reservation_holding(address, bytes);
    REQUIRE(range && range->bytes == bytes && !space_find_overlap(address, bytes),
            CUDA_ERROR_INVALID_VALUE);
    space_release(address, bytes);
    *range = reservations.items[--reservations.count];
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    return LOCKED(unreserve(ptr, size));
}

static CUresult check_properties(const CUmemAllocationProp *properties, struct device **ret)
{
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(properties->requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            CUDA_ERROR_NOT_SUPPORTED);
    TRY(space_locate(&properties->location, ret));
    return *ret && device_is_vgpu(*ret) ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    REQUIRE((unsigned)option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED, CUDA_ERROR_INVALID_VALUE);
    return LOCKED(WITH(device, check_properties, prop, ANSWER(granularity, PAGE_BYTES)));
}

/* Takes the store, which may be NULL. */
static CUresult wrap(struct store *store, const CUmemAllocationProp *properties,
                     struct device *device, CUmemGenericAllocationHandle *ret)
{
    struct physical *physical = store ? object_new(&physical_type, sizeof *physical, NULL) : NULL;
    if (!physical) {
        store_free(store);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *physical = (struct physical){physical->object, store, *properties, device, .handles = 1};
    on_host += !device;
    *ret = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    REQUIRE(handle && is_whole_pages(size) && flags == 0, CUDA_ERROR_INVALID_VALUE);
    return LOCKED(
        WITH(device, check_properties, prop,
             wrap(store_new(size, device, prop->requestedHandleTypes), prop, device, handle)));
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    return ON_PHYSICAL(handle, (physical->handles--, drop_if_unused(physical)));
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *prop,
                                                CUmemGenericAllocationHandle handle)
{
    return ON_PHYSICAL(handle, ANSWER(prop, physical->properties));
}

static CUresult retain(CUdeviceptr address, CUmemGenericAllocationHandle *ret)
{
    struct mapping *mapping = space_find(address);
    REQUIRE(ret && mapping && mapping->kind == MEMORY_VIRTUAL, CUDA_ERROR_INVALID_VALUE);
    struct physical *physical = OWNER_OF(mapping, struct window)->physical;
    physical->handles++;
    *ret = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    return LOCKED(retain((uintptr_t)addr, handle));
}

static CUresult map(struct physical *physical, CUdeviceptr address, size_t bytes)
{
    REQUIRE(address % PAGE_BYTES == 0 && is_whole_pages(bytes) && bytes <= physical->store->bytes &&
                reservation_holding(address, bytes) && !space_find_overlap(address, bytes),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(bytes == physical->store->bytes, CUDA_ERROR_NOT_SUPPORTED);
    struct window *window = malloc(sizeof *window);
    REQUIRE(window, CUDA_ERROR_OUT_OF_MEMORY);
    *window = (struct window){{.kind = MEMORY_VIRTUAL,
                               .address = address,
                               .bytes = bytes,
                               .store = physical->store,
                               .device = physical->device},
                              physical};
    if (!space_map(&window->mapping)) {
        free(window);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    physical->mappings++;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(offset == 0, CUDA_ERROR_NOT_SUPPORTED);
    return ON_PHYSICAL(handle, map(physical, ptr, size));
}

/* The range must be whole mappings, with no gap. */
static CUresult check_covered(CUdeviceptr address, size_t bytes)
{
    REQUIRE(bytes > 0, CUDA_ERROR_INVALID_VALUE);
    for (size_t done = 0; done < bytes;) {
        const struct mapping *mapping = space_find_start(address + done, MEMORY_VIRTUAL);
        REQUIRE(mapping && mapping->bytes <= bytes - done, CUDA_ERROR_INVALID_VALUE);
        done += mapping->bytes;
    }
    return CUDA_SUCCESS;
}

static CUresult unmap(CUdeviceptr address, size_t bytes)
{
    TRY(check_covered(address, bytes));
    for (size_t done = 0; done < bytes;) {
        struct window *window = OWNER_OF(space_find(address + done), struct window);
        done += window->mapping.bytes;
        space_unmap(&window->mapping);
        window->physical->mappings--;
        drop_if_unused(window->physical);
        free(window);
    }
    void *hidden = mmap((void *)address, bytes, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    return hidden == MAP_FAILED ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    return LOCKED(unmap(ptr, size));
}

static CUresult set_access(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                           size_t count)
{
    REQUIRE(count > 0, CUDA_ERROR_INVALID_VALUE);
    TRY(check_covered(address, bytes));
    for (size_t done = 0; done < bytes;) {
        struct mapping *mapping = space_find(address + done);
        TRY(space_grant(mapping, access, count));
        for (size_t i = 0; i < count; i++)
            if (access[i].location.type != CU_MEM_LOCATION_TYPE_DEVICE && access[i].flags)
                REQUIRE(store_expose(mapping->store, mapping->bytes, mapping->address),
                        CUDA_ERROR_OUT_OF_MEMORY);
        done += mapping->bytes;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    return LOCKED(set_access(ptr, size, desc, count));
}

static CUresult get_access(const struct mapping *mapping, const struct device *device,
                           unsigned long long *ret)
{
    REQUIRE(mapping && mapping->kind == MEMORY_VIRTUAL && device, CUDA_ERROR_INVALID_VALUE);
    return ANSWER(ret, space_access(mapping, device));
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr ptr)
{
    return LOCKED(WITH(device, space_locate, location, get_access(space_find(ptr), device, flags)));
}

static CUresult export_file(const struct physical *physical, int *ret)
{
    const struct store *store = physical->store;
    const struct trailer trailer = {TRAILER_MAGIC, physical->properties,
                                    physical->device ? physical->device->seat.card->minor : -1};
    REQUIRE(ret && physical->properties.requestedHandleTypes, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(store_write(store, store->bytes, &trailer, sizeof trailer), CUDA_ERROR_OUT_OF_MEMORY);
    *ret = fcntl(store->fd, F_DUPFD_CLOEXEC, 0);
    return *ret >= 0 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags)
{
    REQUIRE(handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
    return ON_PHYSICAL(handle,
                       flags ? CUDA_ERROR_INVALID_VALUE : export_file(physical, shareableHandle));
}

static CUresult import_file(int fd, CUmemGenericAllocationHandle *ret)
{
    struct trailer trailer;
    struct device *device = NULL;
    off_t bytes = lseek(fd, 0, SEEK_END) - (off_t)sizeof trailer;
    REQUIRE(ret && bytes > 0 && is_whole_pages((size_t)bytes) &&
                pread(fd, &trailer, sizeof trailer, bytes) == sizeof trailer &&
                trailer.magic == TRAILER_MAGIC,
            CUDA_ERROR_INVALID_VALUE);
    if (trailer.minor >= 0) {
        TRY(driver_device_with_minor((int)trailer.minor, &device));
        trailer.properties.location.id = device->ordinal;
    }
    return wrap(store_import(fcntl(fd, F_DUPFD_CLOEXEC, 0), 0, (size_t)bytes), &trailer.properties,
                device, ret);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType)
{
    REQUIRE(shHandleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
    return LOCKED(import_file((int)(intptr_t)osHandle, handle));
}
