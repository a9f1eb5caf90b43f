#include "cuda/sim/array.h"

#include "cuda/sim/capture.h"
#include "cuda/sim/memory.h"

#define MAX_EXTENT 131072
#define MAX_LAYERS 16384
#define MAX_LEVELS 18
#define TILE_ROWS 8

struct array {
    struct object object;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    struct layout layout;
    struct allocation *memory; /* NULL for a level, or if mapping is deferred */
    bool is_level;
};

struct mipmap {
    struct object object;
    struct allocation *memory;
    size_t bytes;
    struct array *levels[MAX_LEVELS];
};

static void release_array(void *object)
{
    struct array *array = object;
    if (array->memory)
        object_destroy(array->memory);
}

static void release_mipmap(void *object)
{
    struct mipmap *mipmap = object;
    for (int i = 0; i < MAX_LEVELS && mipmap->levels[i]; i++)
        object_destroy(mipmap->levels[i]);
    if (mipmap->memory)
        object_destroy(mipmap->memory);
}

static const struct object_type array_type = {release_array};
static const struct object_type mipmap_type = {release_mipmap};

static CUresult find_array(CUarray handle, struct array **ret)
{
    *ret = object_find(&array_type, handle);
    return *ret ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult find_mipmap(CUmipmappedArray handle, struct mipmap **ret)
{
    *ret = object_find(&mipmap_type, handle);
    return *ret ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

#define ON_ARRAY(handle, expression) LOCKED(WITH(array, find_array, handle, expression))
#define ON_MIPMAP(handle, expression) LOCKED(WITH(mipmap, find_mipmap, handle, expression))

CUresult array_layout(CUarray handle, struct layout *ret)
{
    return WITH(array, find_array, handle, ANSWER(ret, array->layout));
}

/* 0 for the packed and compressed formats, which are not simulated. */
static size_t channel_bytes(CUarray_format format)
{
    static const uint8_t bytes[] = {
        [CU_AD_FORMAT_UNSIGNED_INT8] = 1,  [CU_AD_FORMAT_SIGNED_INT8] = 1,
        [CU_AD_FORMAT_UNSIGNED_INT16] = 2, [CU_AD_FORMAT_SIGNED_INT16] = 2,
        [CU_AD_FORMAT_UNSIGNED_INT32] = 4, [CU_AD_FORMAT_SIGNED_INT32] = 4,
        [CU_AD_FORMAT_HALF] = 2,           [CU_AD_FORMAT_FLOAT] = 4,
    };
    return (size_t)format < sizeof bytes ? bytes[format] : 0;
}

static CUresult check_shape(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    REQUIRE(shape && shape->Width > 0 && shape->Width <= MAX_EXTENT &&
                shape->Height <= MAX_EXTENT && shape->Depth <= MAX_LAYERS,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(shape->Height > 0 || shape->Depth == 0 || (shape->Flags & CUDA_ARRAY3D_LAYERED),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(channel_bytes(shape->Format) > 0 &&
                (shape->NumChannels == 1 || shape->NumChannels == 2 || shape->NumChannels == 4),
            CUDA_ERROR_INVALID_VALUE);
    return shape->Flags & CUDA_ARRAY3D_SPARSE ? CUDA_ERROR_NOT_SUPPORTED
                                              : capture_forbid_unsafe_call();
}

static struct layout lay_out(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    size_t row_bytes = shape->Width * shape->NumChannels * channel_bytes(shape->Format);
    return (struct layout){.row_bytes = row_bytes,
                           .pitch = round_up(row_bytes, MEMORY_ALIGNMENT),
                           .rows = shape->Height ? shape->Height : 1,
                           .layers = shape->Depth ? shape->Depth : 1};
}

static size_t size_of(struct layout layout)
{
    return layout.pitch * (layout.rows > 1 ? round_up(layout.rows, TILE_ROWS) : 1) * layout.layers;
}

static CUresult allocate(struct context *context, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                         size_t bytes, struct allocation **ret)
{
    *ret = NULL;
    return shape->Flags & CUDA_ARRAY3D_DEFERRED_MAPPING
               ? CUDA_SUCCESS
               : memory_allocate(context, bytes, MEMORY_ARRAY, ret);
}

static struct array *array_new(struct context *context, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                               const struct allocation *memory, size_t offset)
{
    struct array *array = object_new(&array_type, sizeof *array, context);
    if (array) {
        array->shape = *shape;
        array->layout = lay_out(shape);
        array->layout.address = memory ? memory->mapping.address + offset : 0;
    }
    return array;
}

static CUresult create(struct context *context, const CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray *ret)
{
    struct allocation *memory;
    REQUIRE(ret, CUDA_ERROR_INVALID_VALUE);
    TRY(check_shape(shape));
    TRY(allocate(context, shape, size_of(lay_out(shape)), &memory));
    struct array *array = array_new(context, shape, memory, 0);
    if (!array) {
        release_array(&(struct array){.memory = memory});
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    array->memory = memory;
    *ret = (CUarray)array;
    return CUDA_SUCCESS;
}

CUresult cuArray3DCreate_v2(CUarray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *pAllocateArray)
{
    return IN_CONTEXT(create(context, pAllocateArray, pHandle));
}

CUresult cuArrayCreate_v2(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *flat)
{
    REQUIRE(flat, CUDA_ERROR_INVALID_VALUE);
    return cuArray3DCreate_v2(pHandle,
                              &(CUDA_ARRAY3D_DESCRIPTOR){flat->Width, flat->Height, 0, flat->Format,
                                                         flat->NumChannels, 0});
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *pArrayDescriptor, CUarray hArray)
{
    return ON_ARRAY(hArray, ANSWER(pArrayDescriptor, array->shape));
}

static CUresult destroy(struct object *object)
{
    const struct object_type *type = object->type;
    TRY(capture_forbid_unsafe_call());
    engine_drain(object->context);
    REQUIRE(object_find(type, object), CUDA_ERROR_INVALID_HANDLE);
    object_destroy(object);
    return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray hArray)
{
    return ON_ARRAY(hArray, array->is_level ? CUDA_ERROR_INVALID_VALUE : destroy(&array->object));
}

/* Only an array whose mapping is deferred tells its size. */
static CUresult get_requirements(CUdevice device, bool deferred, size_t bytes,
                                 CUDA_ARRAY_MEMORY_REQUIREMENTS *ret)
{
    const size_t alignment = 65536;
    TRY(driver_device(device, &(struct device *){0}));
    REQUIRE(deferred, CUDA_ERROR_INVALID_VALUE);
    return ANSWER(ret, ((CUDA_ARRAY_MEMORY_REQUIREMENTS){.size = round_up(bytes, alignment),
                                                         .alignment = alignment}));
}

CUresult cuArrayGetMemoryRequirements(CUDA_ARRAY_MEMORY_REQUIREMENTS *ret, CUarray handle,
                                      CUdevice device)
{
    return ON_ARRAY(handle,
                    get_requirements(device, !array->layout.address, size_of(array->layout), ret));
}

static size_t halve(size_t extent)
{
    return extent > 1 ? extent / 2 : extent;
}

/* Returns how many levels there are: as many as asked for, down to one element. */
static unsigned shape_levels(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned wanted,
                             CUDA_ARRAY3D_DESCRIPTOR *ret)
{
    const bool layered = shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    for (unsigned count = 1;; count++) {
        ret[count - 1] = shape;
        if (count >= wanted ||
            (shape.Width == 1 && shape.Height <= 1 && (layered || shape.Depth <= 1)))
            return count;
        shape.Width = halve(shape.Width);
        shape.Height = halve(shape.Height);
        shape.Depth = layered ? shape.Depth : halve(shape.Depth);
    }
}

static CUresult create_mipmap(struct context *context, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                              unsigned wanted, CUmipmappedArray *ret)
{
    REQUIRE(ret, CUDA_ERROR_INVALID_VALUE);
    TRY(check_shape(shape));
    CUDA_ARRAY3D_DESCRIPTOR shapes[MAX_LEVELS];
    unsigned count = shape_levels(*shape, wanted, shapes);
    size_t bytes = 0;
    for (unsigned i = 0; i < count; i++)
        bytes += size_of(lay_out(&shapes[i]));

    struct mipmap made = {0};
    bool whole = true;
    TRY(allocate(context, shape, bytes, &made.memory));
    for (unsigned i = 0; i < count && whole; i++) {
        made.levels[i] = array_new(context, &shapes[i], made.memory, made.bytes);
        whole = made.levels[i];
        if (whole)
            made.levels[i]->is_level = true;
        made.bytes += size_of(lay_out(&shapes[i]));
    }
    struct mipmap *mipmap = whole ? object_new(&mipmap_type, sizeof *mipmap, context) : NULL;
    if (!mipmap) {
        release_mipmap(&made);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    made.object = mipmap->object;
    *mipmap = made;
    *ret = (CUmipmappedArray)mipmap;
    return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned levels)
{
    return IN_CONTEXT(create_mipmap(context, shape, levels, pHandle));
}

CUresult cuMipmappedArrayGetLevel(CUarray *ret, CUmipmappedArray handle, unsigned level)
{
    return ON_MIPMAP(handle, level < MAX_LEVELS && mipmap->levels[level]
                                 ? ANSWER(ret, (CUarray)mipmap->levels[level])
                                 : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMipmappedArrayGetMemoryRequirements(CUDA_ARRAY_MEMORY_REQUIREMENTS *ret,
                                               CUmipmappedArray handle, CUdevice device)
{
    return ON_MIPMAP(handle, get_requirements(device, !mipmap->memory, mipmap->bytes, ret));
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray handle)
{
    return ON_MIPMAP(handle, destroy(&mipmap->object));
}
