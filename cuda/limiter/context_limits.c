/* The hook for cuCtxSetLimit: a context's heap, its stacks and its printf buffer take memory. */

#include "cuda/limiter/allocations.h"
#include "cuda/limiter/allowance.h"
#include "cuda/limiter/caches.h"
#include "cuda/limiter/charges.h"
#include "cuda/limiter/contexts.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/holdings.h"

/* The estimate for a context covers the sizes that it starts with. */
#define USUAL_STACK_BYTES 1024
#define USUAL_BUFFER_BYTES ((size_t)8 * SLICE_MIB)

static size_t extra_bytes(CUlimit limit, size_t value, const struct card *card)
{
    if (limit != CU_LIMIT_STACK_SIZE)
        return value > USUAL_BUFFER_BYTES ? value - USUAL_BUFFER_BYTES : 0;

    size_t bytes;
    size_t each = value > USUAL_STACK_BYTES ? value - USUAL_STACK_BYTES : 0;
    return __builtin_mul_overflow(each, card_resident_threads(card), &bytes) ? SIZE_MAX : bytes;
}

static CUresult resize(struct account_ref account, CUlimit limit, size_t value, int64_t bytes)
{
    uint64_t key = holdings_key_of_setting(account.id, limit);
    struct pending_free old = allocation_begin_free(key);
    struct reservation whole = {account, old.reservation.charged_bytes};
    int64_t more = whole_blocks(bytes) - whole.charged_bytes;

    CUresult result = CUDA_SUCCESS;
    if (bytes > old.bytes && more > 0) {
        result = TRIMMING_IF_FULL(account.card, card_charge(account.card, more));
        whole.charged_bytes += result == CUDA_SUCCESS ? more : 0;
    }
    if (result == CUDA_SUCCESS)
        result = DRIVER(cuCtxSetLimit)(limit, value);

    int64_t held = result == CUDA_SUCCESS ? bytes : old.bytes;
    if (held > 0)
        account_commit(whole, key, held);
    else
        account_release(whole);
    return result;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    if (limit != CU_LIMIT_STACK_SIZE && limit != CU_LIMIT_MALLOC_HEAP_SIZE &&
        limit != CU_LIMIT_PRINTF_FIFO_SIZE)
        return DRIVER(cuCtxSetLimit)(limit, value);

    struct account_ref account;
    CUresult result = context_current_account(&account);
    if (result != CUDA_SUCCESS)
        return result;
    size_t bytes = extra_bytes(limit, value, account.card);
    if (bytes > MAX_ALLOCATION_BYTES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return resize(account, limit, value, (int64_t)bytes);
}
