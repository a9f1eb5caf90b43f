/* Legacy IPC. The importer opens the exporter's memfd through /proc, so it must see that process.
 */

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cuda/sim/space.h"

#define TICKET_MAGIC UINT32_C(0x31435049) /* "IPC1" */

struct ticket {
    uint32_t magic;
    int32_t pid;
    int32_t fd;
    int32_t minor;
    uint64_t inode;
    int64_t store_offset;
    uint64_t store_bytes;
    uint64_t offset;
    uint64_t bytes;
};
_Static_assert(sizeof(struct ticket) <= CU_IPC_HANDLE_SIZE, "a ticket must fit a handle");

struct import {
    struct object object;
    struct mapping mapping;
    struct ticket ticket;
    int opens;
};

static void release(void *object)
{
    space_unmap_and_release(&((struct import *)object)->mapping);
}

static const struct object_type import_type = {release};

static CUresult write_ticket(const struct mapping *mapping, CUipcMemHandle *ret)
{
    struct stat status;
    REQUIRE(ret && mapping && mapping->kind == MEMORY_LINEAR, CUDA_ERROR_INVALID_VALUE);
    const struct store *store = mapping->store;
    REQUIRE(fstat(store->fd, &status) == 0, CUDA_ERROR_OPERATING_SYSTEM);
    const struct ticket ticket = {
        TICKET_MAGIC,  getpid(),      store->fd,    mapping->device->seat.card->minor,
        status.st_ino, store->offset, store->bytes, mapping->offset,
        mapping->bytes};
    *ret = (CUipcMemHandle){0};
    memcpy(ret->reserved, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    return IN_CONTEXT(write_ticket(space_find(dptr), pHandle));
}

static struct store *open_store(const struct ticket *ticket)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket->pid, ticket->fd);
    if (stat(path, &status) < 0 || status.st_ino != ticket->inode)
        return NULL;
    return store_import(open(path, O_RDWR | O_CLOEXEC), ticket->store_offset, ticket->store_bytes);
}

static CUresult import_anew(struct context *context, const struct ticket *ticket,
                            struct import **ret)
{
    struct device *home;
    TRY(driver_device_with_minor(ticket->minor, &home));
    REQUIRE(home == context->device ||
                cards_are_linked(context->device->seat.card, home->seat.card),
            CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    struct import *import = object_new(&import_type, sizeof *import, context);
    REQUIRE(import, CUDA_ERROR_OUT_OF_MEMORY);
    import->ticket = *ticket;
    import->mapping = (struct mapping){.kind = MEMORY_IMPORTED,
                                       .bytes = ticket->bytes,
                                       .store = open_store(ticket),
                                       .offset = ticket->offset,
                                       .device = home,
                                       .context = context,
                                       .readers = device_bit(context->device),
                                       .writers = device_bit(context->device)};
    if (!space_place(&import->mapping)) {
        object_destroy(import);
        return CUDA_ERROR_INVALID_HANDLE;
    }
    *ret = import;
    return CUDA_SUCCESS;
}

static CUresult open_handle(struct context *context, const CUipcMemHandle *handle, CUdeviceptr *ret)
{
    struct ticket ticket;
    memcpy(&ticket, handle->reserved, sizeof ticket);
    REQUIRE(ret && ticket.magic == TICKET_MAGIC && ticket.store_bytes <= MAX_BYTES &&
                ticket.bytes > 0 && ticket.bytes <= ticket.store_bytes &&
                ticket.offset <= ticket.store_bytes - ticket.bytes,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(ticket.pid != getpid(), CUDA_ERROR_INVALID_CONTEXT);

    struct import *import = NULL;
    for (struct object *object = context->objects; object; object = object->next)
        if (object->type == &import_type &&
            memcmp(&((struct import *)object)->ticket, &ticket, sizeof ticket) == 0)
            import = (struct import *)object;
    if (!import)
        TRY(import_anew(context, &ticket, &import));
    import->opens++;
    *ret = import->mapping.address;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    REQUIRE(Flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, CUDA_ERROR_INVALID_VALUE);
    return IN_CONTEXT(open_handle(context, &handle, pdptr));
}
SAME_AS(cuIpcOpenMemHandle, cuIpcOpenMemHandle_v2);

static CUresult close_handle(struct mapping *mapping)
{
    REQUIRE(mapping, CUDA_ERROR_INVALID_VALUE);
    struct import *import = OWNER_OF(mapping, struct import);
    if (--import->opens == 0)
        object_destroy(import);
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    return IN_CONTEXT(close_handle(space_find_start(dptr, MEMORY_IMPORTED)));
}
