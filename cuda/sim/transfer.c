/* Copies and fills as work. The bytes move when the stream reaches them. */

#include "cuda/sim/array.h"
#include "cuda/sim/space.h"
#include "cuda/sim/works.h"

#define BYTES_PER_NS 128
#define START_NS 2000

struct end {
    CUdeviceptr address;
    size_t pitch;
    size_t layer_pitch;
    bool on_host;
    bool pageable; /* the driver does not know it */
};

struct transfer {
    struct work work;
    struct end to, from;
    uint32_t pattern; /* for a fill, which has no `from` */
    size_t row_bytes, rows, layers;
};

/* As much of a range as lies in one place. */
struct span {
    const struct store *store; /* NULL for the host's own memory */
    size_t offset;
    char *host;
    size_t bytes;
};

static bool find_span(const struct end *end, CUdeviceptr address, size_t bytes, bool write,
                      struct span *ret)
{
    *ret = (struct span){.host = (char *)address, .bytes = bytes};
    if (end->pageable)
        return true;
    const struct mapping *mapping = space_find(address);
    if (!mapping || !(write ? mapping->writers : mapping->readers))
        return false;
    size_t room = mapping->address + mapping->bytes - address;
    ret->store = mapping->store;
    ret->offset = mapping->offset + (address - mapping->address);
    ret->bytes = bytes < room ? bytes : room;
    return true;
}

static bool copy_span(const struct span *to, const struct span *from)
{
    if (to->store && from->store)
        return store_copy(to->store, to->offset, from->store, from->offset, from->bytes);
    if (to->store)
        return store_write_sparsely(to->store, to->offset, from->host, from->bytes);
    if (from->store)
        return store_read_sparsely(from->store, from->offset, to->host, from->bytes);
    memmove(to->host, from->host, from->bytes);
    return true;
}

static bool fill_span(const struct span *to, uint32_t pattern)
{
    if (to->store)
        return store_fill(to->store, to->offset, pattern, to->bytes);
    for (size_t i = 0; i < to->bytes; i++)
        to->host[i] = (char)(pattern >> 8 * (i % sizeof pattern));
    return true;
}

static bool move_row(const struct transfer *transfer, CUdeviceptr to, CUdeviceptr from)
{
    const bool fills = transfer->work.kind->type == CU_GRAPH_NODE_TYPE_MEMSET;
    for (size_t done = 0; done < transfer->row_bytes;) {
        struct span target;
        if (!find_span(&transfer->to, to + done, transfer->row_bytes - done, true, &target))
            return false;
        struct span source = target;
        if (fills ? !fill_span(&target, transfer->pattern)
                  : !find_span(&transfer->from, from + done, target.bytes, false, &source) ||
                        !copy_span(&target, &source))
            return false;
        done += source.bytes;
    }
    return true;
}

static CUdeviceptr row_at(const struct end *end, size_t layer, size_t row)
{
    return end->address + layer * end->layer_pitch + row * end->pitch;
}

static CUresult run(struct op *op, int64_t start_ns)
{
    (void)start_ns;
    const struct transfer *transfer = (const struct transfer *)op->work;
    for (size_t layer = 0; layer < transfer->layers; layer++)
        for (size_t row = 0; row < transfer->rows; row++)
            REQUIRE(move_row(transfer, row_at(&transfer->to, layer, row),
                             row_at(&transfer->from, layer, row)),
                    CUDA_ERROR_ILLEGAL_ADDRESS);
    op->left_ns = START_NS +
                  (int64_t)(transfer->row_bytes * transfer->rows * transfer->layers / BYTES_PER_NS);
    op->last_piece = true;
    return CUDA_SUCCESS;
}

static const struct work_kind copy_kind = {CU_GRAPH_NODE_TYPE_MEMCPY, .run = run};
static const struct work_kind fill_kind = {CU_GRAPH_NODE_TYPE_MEMSET, .run = run};

/* One end as CUDA_MEMCPY3D gives it. */
struct place {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x_bytes, y, z, pitch, rows;
};
#define PLACE(p, side)                                                                   \
    ((struct place){p->side##MemoryType, p->side##Host, p->side##Device, p->side##Array, \
                    p->side##XInBytes, p->side##Y, p->side##Z, p->side##Pitch, p->side##Height})

static CUresult place_in_array(const struct transfer *transfer, struct place *place)
{
    struct layout layout;
    TRY(array_layout(place->array, &layout));
    REQUIRE(place->x_bytes + transfer->row_bytes <= layout.row_bytes &&
                place->y + transfer->rows <= layout.rows &&
                place->z + transfer->layers <= layout.layers,
            CUDA_ERROR_INVALID_VALUE);
    place->device = layout.address;
    place->pitch = layout.pitch;
    place->rows = layout.rows;
    return CUDA_SUCCESS;
}

static CUresult resolve(const struct transfer *transfer, struct place place, bool write,
                        struct end *ret)
{
    REQUIRE(place.type >= CU_MEMORYTYPE_HOST && place.type <= CU_MEMORYTYPE_UNIFIED,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(transfer->row_bytes <= MAX_BYTES && place.x_bytes <= MAX_BYTES &&
                (transfer->rows | transfer->layers | place.y | place.z) <= INT32_MAX,
            CUDA_ERROR_INVALID_VALUE);
    if (place.type == CU_MEMORYTYPE_ARRAY)
        TRY(place_in_array(transfer, &place));
    REQUIRE(transfer->rows * transfer->layers == 1 || place.pitch >= transfer->row_bytes,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(transfer->layers == 1 || place.rows >= transfer->rows, CUDA_ERROR_INVALID_VALUE);

    CUdeviceptr base = place.type == CU_MEMORYTYPE_HOST ? (uintptr_t)place.host : place.device;
    struct end end = {base + place.x_bytes, place.pitch, place.pitch * place.rows, false, false};
    end.address = row_at(&end, place.z, place.y);
    size_t bytes =
        row_at(&end, transfer->layers - 1, transfer->rows - 1) - end.address + transfer->row_bytes;

    const struct mapping *mapping = space_find(end.address);
    end.on_host = !mapping || !mapping->device;
    end.pageable =
        !mapping && (place.type == CU_MEMORYTYPE_HOST || place.type == CU_MEMORYTYPE_UNIFIED);
    REQUIRE(base != 0 && (end.pageable || space_can_copy(end.address, bytes, write)),
            CUDA_ERROR_INVALID_VALUE);
    *ret = end;
    return CUDA_SUCCESS;
}

static CUresult make(const struct work_kind *kind, struct transfer model, struct work **ret)
{
    struct transfer *transfer = work_new(kind, sizeof *transfer);
    REQUIRE(transfer, CUDA_ERROR_OUT_OF_MEMORY);
    model.work = transfer->work;
    *transfer = model;
    *ret = &transfer->work;
    return CUDA_SUCCESS;
}

CUresult copy_work(const CUDA_MEMCPY3D *params, struct work **ret)
{
    struct transfer copy = {
        .row_bytes = params->WidthInBytes, .rows = params->Height, .layers = params->Depth};
    REQUIRE(copy.row_bytes > 0 && copy.rows > 0 && copy.layers > 0, CUDA_ERROR_INVALID_VALUE);
    TRY(resolve(&copy, PLACE(params, src), false, &copy.from));
    TRY(resolve(&copy, PLACE(params, dst), true, &copy.to));
    return make(&copy_kind, copy, ret);
}

CUresult fill_work(const CUDA_MEMSET_NODE_PARAMS *params, struct work **ret)
{
    static const uint32_t spread[] = {[1] = 0x01010101, [2] = 0x00010001, [4] = 1};
    const unsigned size = params->elementSize;
    REQUIRE((size == 1 || size == 2 || size == 4) && params->dst % size == 0 && params->width > 0 &&
                params->width <= MAX_BYTES && params->height > 0,
            CUDA_ERROR_INVALID_VALUE);
    struct transfer fill = {.pattern =
                                (params->value & UINT32_MAX >> (32 - 8 * size)) * spread[size],
                            .row_bytes = params->width * size,
                            .rows = params->height,
                            .layers = 1};
    const struct place place = {CU_MEMORYTYPE_DEVICE, .device = params->dst,
                                .pitch = params->pitch};
    TRY(resolve(&fill, place, true, &fill.to));
    return make(&fill_kind, fill, ret);
}

bool transfer_must_wait(const struct work *work, bool asynchronous)
{
    const struct transfer *transfer = (const struct transfer *)work;
    if (asynchronous)
        return transfer->to.pageable || transfer->from.pageable;
    return transfer->to.on_host || transfer->from.on_host;
}
