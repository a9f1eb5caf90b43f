#include "cuda/sim/graph_memory.h"

#include "cuda/sim/pool.h"

struct block {
    struct mapping mapping;
    int references; /* of its works */
    uint64_t devices;
    bool live;          /* once all that is queued has run */
    bool would_be_live; /* while a launch is checked */
    struct op *last_free;
    struct block *next;
};

struct block_work {
    struct work work;
    struct block *block;
};

static struct block *blocks;
static struct account {
    size_t live_bytes;
    struct gauge used, reserved;
} accounts[SIM_MAX_CARDS];

static struct block *block_of(const struct work *work)
{
    return ((const struct block_work *)work)->block;
}

static struct account *account_of(const struct block *block)
{
    return &accounts[block->mapping.device->ordinal];
}

static size_t size_of(const struct block *block)
{
    return block->mapping.store->bytes;
}

static bool is_in_use(const struct block *block)
{
    return block->live || (block->last_free && !block->last_free->finished);
}

static void collect_blocks(void)
{
    for (struct block **link = &blocks; *link;) {
        struct block *block = *link;
        if (block->references > 0 || is_in_use(block)) {
            link = &block->next;
            continue;
        }
        *link = block->next;
        space_unmap_and_release(&block->mapping);
        op_unref(block->last_free);
        free(block);
    }
}

static void set_live(struct block *block, bool live)
{
    if (block->live != live)
        account_of(block)->live_bytes += live ? size_of(block) : -size_of(block);
    block->live = live;
}

static void note_alloc(struct op *op)
{
    struct block *block = block_of(op->work);
    set_live(block, true);
    block->mapping.readers = block->mapping.writers = block->devices;
}

static void note_free(struct op *op)
{
    set_live(block_of(op->work), false);
    op_assign(&block_of(op->work)->last_free, op);
}

static void release(struct work *work)
{
    block_of(work)->references--;
}

static const struct work_kind alloc_kind = {CU_GRAPH_NODE_TYPE_MEM_ALLOC, .queued = note_alloc,
                                            .release = release};
static const struct work_kind free_kind = {CU_GRAPH_NODE_TYPE_MEM_FREE, .queued = note_free,
                                           .release = release};

bool is_graph_memory_work(const struct work *work)
{
    return work->kind == &alloc_kind || work->kind == &free_kind;
}

static CUresult make_work(const struct work_kind *kind, struct block *block, struct work **ret)
{
    struct block_work *work = work_new(kind, sizeof *work);
    REQUIRE(work, CUDA_ERROR_OUT_OF_MEMORY);
    work->block = block;
    block->references++;
    *ret = &work->work;
    return CUDA_SUCCESS;
}

CUresult graph_memory_alloc_work(CUDA_MEM_ALLOC_NODE_PARAMS_v2 *params, struct work **ret)
{
    struct device *device;
    TRY(space_locate(&params->poolProps.location, &device));
    REQUIRE(device && params->bytesize > 0 &&
                params->poolProps.allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                params->poolProps.handleTypes == CU_MEM_HANDLE_TYPE_NONE,
            CUDA_ERROR_INVALID_VALUE);
    struct mapping model = {.kind = MEMORY_GRAPH,
                            .bytes = params->bytesize,
                            .device = device,
                            .readers = device_bit(device)};
    TRY(space_grant(&model, params->accessDescs, params->accessDescCount));

    collect_blocks();
    struct block *block = malloc(sizeof *block);
    REQUIRE(block, CUDA_ERROR_OUT_OF_MEMORY);
    *block = (struct block){.mapping = model, .devices = model.readers, .next = blocks};
    block->mapping.readers = block->mapping.writers = 0;
    if (!space_allocate(&block->mapping, NULL)) {
        free(block);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    blocks = block;
    params->dptr = block->mapping.address;
    return make_work(&alloc_kind, block, ret);
}

CUresult graph_memory_free_work(CUdeviceptr address, struct work **ret)
{
    struct mapping *mapping = space_find_start(address, MEMORY_GRAPH);
    return mapping ? make_work(&free_kind, (struct block *)mapping, ret) : CUDA_ERROR_INVALID_VALUE;
}

CUDA_MEM_ALLOC_NODE_PARAMS graph_memory_params(const struct work *work)
{
    const struct mapping *mapping = &block_of(work)->mapping;
    return (CUDA_MEM_ALLOC_NODE_PARAMS){.poolProps = pool_properties(mapping->device),
                                        .bytesize = mapping->bytes,
                                        .dptr = mapping->address};
}

static void begin_trial(const struct works *works)
{
    vector_each(work, works)
        if (is_graph_memory_work(*work))
            block_of(*work)->would_be_live = block_of(*work)->live;
}

CUresult graph_memory_check_launch(const struct works *works, bool frees_first)
{
    begin_trial(works);
    vector_each(work, works) {
        if (!is_graph_memory_work(*work))
            continue;
        bool allocates = (*work)->kind == &alloc_kind;
        struct block *block = block_of(*work);
        REQUIRE(block->would_be_live != allocates || (allocates && frees_first),
                CUDA_ERROR_INVALID_VALUE);
        block->would_be_live = allocates;
    }
    return CUDA_SUCCESS;
}

static size_t peak_bytes(const struct works *works, const struct account *account)
{
    size_t bytes = account->live_bytes;
    size_t peak = bytes;
    begin_trial(works);
    vector_each(work, works) {
        struct block *block = is_graph_memory_work(*work) ? block_of(*work) : NULL;
        bool allocates = block && (*work)->kind == &alloc_kind;
        if (!block || account_of(block) != account || block->would_be_live == allocates)
            continue;
        block->would_be_live = allocates;
        bytes += allocates ? size_of(block) : -size_of(block);
        peak = bytes > peak ? bytes : peak;
    }
    return peak;
}

static CUresult set_used(struct device *device, size_t bytes)
{
    struct account *account = &accounts[device->ordinal];
    size_t reserved = round_up(bytes, POOL_STEP_BYTES);
    int64_t growth = (int64_t)reserved - (int64_t)account->reserved.now;
    REQUIRE(growth <= 0 || sim_seat_take(&device->seat, growth), CUDA_ERROR_OUT_OF_MEMORY);
    sim_seat_give_back(&device->seat, -growth);
    gauge_set(&account->used, bytes);
    gauge_set(&account->reserved, reserved);
    return CUDA_SUCCESS;
}

CUresult graph_memory_reserve(const struct works *works)
{
    uint64_t seen = 0;
    vector_each(work, works) {
        if ((*work)->kind != &alloc_kind)
            continue;
        struct device *device = block_of(*work)->mapping.device;
        if (seen & device_bit(device))
            continue;
        seen |= device_bit(device);
        size_t peak = peak_bytes(works, &accounts[device->ordinal]);
        if (peak > accounts[device->ordinal].used.now)
            TRY(set_used(device, peak));
    }
    return CUDA_SUCCESS;
}

CUresult graph_memory_free(struct mapping *mapping, struct op *after)
{
    struct block *block = (struct block *)mapping;
    REQUIRE(block->live, CUDA_ERROR_INVALID_VALUE);
    set_live(block, false);
    op_assign(&block->last_free, after);
    return CUDA_SUCCESS;
}

static CUresult trim(struct device *device)
{
    size_t needed = 0;
    for (struct block *block = blocks; block; block = block->next) {
        if (block->mapping.device != device)
            continue;
        engine_poll(block->last_free);
        if (is_in_use(block)) {
            needed += size_of(block);
        } else {
            block->mapping.readers = block->mapping.writers = 0;
            store_fill(block->mapping.store, 0, 0, size_of(block));
        }
    }
    collect_blocks();
    return needed < accounts[device->ordinal].used.now ? set_used(device, needed) : CUDA_SUCCESS;
}

CUresult cuDeviceGraphMemTrim(CUdevice ordinal)
{
    return ON_DEVICE(ordinal, trim);
}

static CUresult get_attribute(const struct device *device, CUgraphMem_attribute attribute,
                              cuuint64_t *ret)
{
    const struct account *account = &accounts[device->ordinal];
    switch (attribute) {
    case CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT:
        return ANSWER(ret, account->used.now);
    case CU_GRAPH_MEM_ATTR_USED_MEM_HIGH:
        return ANSWER(ret, account->used.high);
    case CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT:
        return ANSWER(ret, account->reserved.now);
    case CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH:
        return ANSWER(ret, account->reserved.high);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice ordinal, CUgraphMem_attribute attr, void *value)
{
    return ON_DEVICE(ordinal, get_attribute, attr, value);
}

static CUresult set_attribute(const struct device *device, CUgraphMem_attribute attribute,
                              const cuuint64_t *value)
{
    struct account *account = &accounts[device->ordinal];
    if (attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH)
        return gauge_reset(&account->used, value);
    if (attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH)
        return gauge_reset(&account->reserved, value);
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice ordinal, CUgraphMem_attribute attr, void *value)
{
    return ON_DEVICE(ordinal, set_attribute, attr, value);
}
