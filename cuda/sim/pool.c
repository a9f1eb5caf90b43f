#include "cuda/sim/pool.h"

#include "cuda/sim/memory.h"

static struct pool *pools;

CUresult pool_new(struct device *device, size_t max_bytes, struct pool **ret)
{
    struct pool *pool = malloc(sizeof *pool);
    REQUIRE(pool, CUDA_ERROR_OUT_OF_MEMORY);
    *pool = (struct pool){
        .next = pools,
        .model = {.kind = MEMORY_POOL,
                  .device = device,
                  .readers = device_bit(device),
                  .writers = device_bit(device)},
        .max_bytes = max_bytes,
    };
    *ret = pools = pool;
    return CUDA_SUCCESS;
}

CUresult pool_find(CUmemoryPool handle, struct pool **ret)
{
    for (*ret = pools; *ret; *ret = (*ret)->next)
        if ((CUmemoryPool)*ret == handle && !(*ret)->destroyed)
            return CUDA_SUCCESS;
    return CUDA_ERROR_INVALID_VALUE;
}

static void forget_freed(struct chunk *chunk)
{
    size_t kept = 0;
    vector_each(piece, &chunk->pieces) {
        if (piece->freed_at && piece->freed_at->finished)
            op_unref(piece->freed_at);
        else
            chunk->pieces.items[kept++] = *piece;
    }
    chunk->pieces.count = kept;
}

CUresult pool_trim(struct pool *pool, size_t keep_bytes)
{
    for (size_t i = pool->chunks.count; i-- > 0 && pool->reserved.now > keep_bytes;) {
        struct chunk *chunk = pool->chunks.items[i];
        forget_freed(chunk);
        if (chunk->pieces.count > 0 || pool->reserved.now - chunk->mapping.bytes < keep_bytes)
            continue;
        pool->reserved.now -= chunk->mapping.bytes;
        space_unmap_and_release(&chunk->mapping);
        free(chunk->pieces.items);
        free(chunk);
        vector_remove(&pool->chunks, i);
    }
    return CUDA_SUCCESS;
}

void pool_release_spare(void)
{
    for (struct pool **link = &pools; *link;) {
        struct pool *pool = *link;
        pool_trim(pool, pool->destroyed ? 0 : pool->threshold_bytes);
        if (!pool->destroyed || pool->chunks.count > 0) {
            link = &pool->next;
            continue;
        }
        *link = pool->next;
        free(pool->chunks.items);
        free(pool);
    }
}

/*
 * Takes the first gap that is wide enough. What this stream has freed counts as a gap, but its
 * piece stays, so that no other stream gets the rest too soon.
 */
static bool carve(struct chunk *chunk, size_t bytes, const struct stream *stream, CUdeviceptr *ret)
{
    const size_t width = round_up(bytes, MEMORY_ALIGNMENT);
    size_t offset = 0;
    forget_freed(chunk);
    vector_each(piece, &chunk->pieces) {
        size_t end = piece->offset + round_up(piece->bytes, MEMORY_ALIGNMENT);
        bool reusable = piece->freed_at && piece->freed_at->stream == stream;
        if (!reusable && piece->offset < offset + width && end > offset)
            offset = end;
    }
    const struct piece taken = {offset, bytes, NULL};
    if (offset + width > chunk->mapping.bytes || !vector_add(&chunk->pieces, taken))
        return false;

    struct piece *place = &chunk->pieces.items[chunk->pieces.count - 1];
    for (; place > chunk->pieces.items && place[-1].offset > offset; place--)
        *place = place[-1];
    *place = taken;
    *ret = chunk->mapping.address + offset;
    return true;
}

static struct chunk *grow(struct pool *pool, size_t bytes)
{
    bytes = round_up(bytes, POOL_STEP_BYTES);
    bool allowed = pool->max_bytes == 0 || pool->reserved.now + bytes <= pool->max_bytes;
    struct chunk *chunk = allowed ? malloc(sizeof *chunk) : NULL;
    if (!chunk)
        return NULL;
    *chunk = (struct chunk){.mapping = pool->model, .pool = pool};
    chunk->mapping.bytes = bytes;
    if (!space_allocate(&chunk->mapping, pool->model.device) || !vector_add(&pool->chunks, chunk)) {
        space_unmap_and_release(&chunk->mapping);
        free(chunk);
        return NULL;
    }
    gauge_set(&pool->reserved, pool->reserved.now + bytes);
    return chunk;
}

CUresult pool_allocate(struct pool *pool, size_t bytes, const struct stream *stream,
                       CUdeviceptr *ret)
{
    bool carved = false;
    for (size_t i = 0; i < pool->chunks.count && !carved; i++)
        carved = carve(pool->chunks.items[i], bytes, stream, ret);
    if (!carved) {
        struct chunk *chunk = grow(pool, bytes);
        if (!chunk) {
            pool_trim(pool, 0);
            chunk = grow(pool, bytes);
        }
        REQUIRE(chunk && carve(chunk, bytes, stream, ret), CUDA_ERROR_OUT_OF_MEMORY);
    }
    gauge_set(&pool->used, pool->used.now + bytes);
    return CUDA_SUCCESS;
}

static struct piece *piece_at(const struct mapping *mapping, CUdeviceptr address)
{
    const struct chunk *chunk = (const struct chunk *)mapping;
    vector_each(piece, &chunk->pieces)
        if (!piece->freed_at && address - mapping->address - piece->offset < piece->bytes)
            return piece;
    return NULL;
}

CUresult pool_free(struct mapping *mapping, CUdeviceptr address, struct op *after)
{
    struct chunk *chunk = (struct chunk *)mapping;
    struct piece *piece = piece_at(mapping, address);
    REQUIRE(piece && mapping->address + piece->offset == address, CUDA_ERROR_INVALID_VALUE);
    chunk->pool->used.now -= piece->bytes;
    piece->freed_at = op_ref(after);
    size_t index = (size_t)(piece - chunk->pieces.items);
    if (!after)
        vector_remove(&chunk->pieces, index);
    return CUDA_SUCCESS;
}

bool pool_find_range(const struct mapping *mapping, CUdeviceptr address, CUdeviceptr *start,
                     size_t *bytes)
{
    const struct piece *piece = piece_at(mapping, address);
    if (piece) {
        *start = mapping->address + piece->offset;
        *bytes = piece->bytes;
    }
    return piece;
}

CUmemoryPool pool_of(const struct mapping *mapping)
{
    return (CUmemoryPool)((const struct chunk *)mapping)->pool;
}
