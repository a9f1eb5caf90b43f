/* A kernel's attributes, and how many of its blocks fit on a multiprocessor. */

#include "cuda/sim/module.h"

#define REGISTERS_PER_THREAD 32

#define ON_FUNCTION(handle, expression) LOCKED(WITH(function, function_find, handle, expression))

static CUresult get_attribute(const struct function *function, CUfunction_attribute attribute,
                              int *ret)
{
    const int values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MAX_BLOCK_THREADS,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = (int)function->kernel->shared_bytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = (int)function->kernel->local_bytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = REGISTERS_PER_THREAD,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = SIM_COMPUTE_MAJOR * 10 + SIM_COMPUTE_MINOR,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = SIM_COMPUTE_MAJOR * 10 + SIM_COMPUTE_MINOR,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = (int)function->max_dynamic_bytes,
        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = function->carveout_percent,
    };
    REQUIRE((unsigned)attribute < CU_FUNC_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE);
    return ANSWER(ret, values[attribute]);
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    return ON_FUNCTION(hfunc, get_attribute(function, attrib, pi));
}

static CUresult set_attribute(struct function *function, CUfunction_attribute attribute, int value)
{
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        REQUIRE(value >= 0 &&
                    (size_t)value + function->kernel->shared_bytes <= MAX_OPT_IN_SHARED_BYTES,
                CUDA_ERROR_INVALID_VALUE);
        function->max_dynamic_bytes = (size_t)value;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        REQUIRE(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= 100, CUDA_ERROR_INVALID_VALUE);
        function->carveout_percent = value;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value)
{
    return ON_FUNCTION(hfunc, set_attribute(function, attrib, value));
}

/* It is only a preference, and the cards have no cache. */
CUresult cuFuncSetCacheConfig(CUfunction hfunc, CUfunc_cache config)
{
    REQUIRE((unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL, CUDA_ERROR_INVALID_VALUE);
    return ON_FUNCTION(hfunc, CUDA_SUCCESS);
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc)
{
    return ON_FUNCTION(hfunc, ANSWER(name, function->kernel->name));
}

int function_multiprocessors(const struct function *function)
{
    return card_multiprocessors(function->object.context->device->seat.card);
}

int function_resident_blocks(const struct function *function, size_t threads, size_t dynamic_bytes)
{
    if (threads > MAX_BLOCK_THREADS || dynamic_bytes > function->max_dynamic_bytes)
        return 0;
    int64_t shared_bytes = (int64_t)(function->kernel->shared_bytes + dynamic_bytes);
    int64_t blocks = sim_min(MAX_MULTIPROCESSOR_THREADS / (int64_t)round_up(threads, 32),
                             MAX_MULTIPROCESSOR_BLOCKS);
    return (int)sim_min(blocks, MAX_OPT_IN_SHARED_BYTES / sim_max(shared_bytes, 1));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, CUfunction func,
                                                              int blockSize, size_t dynamicSMemSize,
                                                              unsigned flags)
{
    REQUIRE(blockSize > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE,
            CUDA_ERROR_INVALID_VALUE);
    return ON_FUNCTION(func, ANSWER(numBlocks, function_resident_blocks(function, (size_t)blockSize,
                                                                        dynamicSMemSize)));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize)
{
    return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(numBlocks, func, blockSize,
                                                                dynamicSMemSize, 0);
}

/* It takes no lock of its own, since it calls the program. */
CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *minGridSize, int *blockSize,
                                                   CUfunction func, CUoccupancyB2DSize bytes_for,
                                                   size_t dynamicSMemSize, int blockSizeLimit,
                                                   unsigned flags)
{
    REQUIRE(minGridSize && blockSize && blockSizeLimit >= 0, CUDA_ERROR_INVALID_VALUE);
    int best_blocks = 0;
    int best_threads = 0;
    int most = (int)sim_min(blockSizeLimit ? blockSizeLimit : MAX_BLOCK_THREADS, MAX_BLOCK_THREADS);
    for (int threads = most; threads > 0; threads = (threads - 1) / 32 * 32) {
        int blocks = 0;
        TRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            &blocks, func, threads, bytes_for ? bytes_for(threads) : dynamicSMemSize, flags));
        if (blocks * threads > best_blocks * best_threads) {
            best_blocks = blocks;
            best_threads = threads;
        }
    }
    *blockSize = best_threads;
    return ON_FUNCTION(func, ANSWER(minGridSize, best_blocks * function_multiprocessors(function)));
}

CUresult cuOccupancyMaxPotentialBlockSize(int *minGridSize, int *blockSize, CUfunction func,
                                          CUoccupancyB2DSize bytes_for, size_t dynamicSMemSize,
                                          int blockSizeLimit)
{
    return cuOccupancyMaxPotentialBlockSizeWithFlags(minGridSize, blockSize, func, bytes_for,
                                                     dynamicSMemSize, blockSizeLimit, 0);
}

static CUresult spare_shared(const struct function *function, int blocks, int threads, size_t *ret)
{
    REQUIRE(blocks > 0 && threads > 0 &&
                blocks <= function_resident_blocks(function, (size_t)threads, 0),
            CUDA_ERROR_INVALID_VALUE);
    int64_t spare = MAX_OPT_IN_SHARED_BYTES / blocks - (int64_t)function->kernel->shared_bytes;
    return ANSWER(ret, (size_t)sim_min(spare, (int64_t)function->max_dynamic_bytes));
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *dynamicSmemSize, CUfunction func,
                                                 int numBlocks, int blockSize)
{
    return ON_FUNCTION(func, spare_shared(function, numBlocks, blockSize, dynamicSmemSize));
}
