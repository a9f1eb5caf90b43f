#include "cuda/limiter/allocations.h"

#include "cuda/limiter/allowance.h"
#include "cuda/limiter/caches.h"
#include "cuda/limiter/contexts.h"

CUresult allocation_begin(size_t bytes, struct reservation *ret)
{
    struct account_ref account;
    CUresult result = context_current_account(&account);
    if (result != CUDA_SUCCESS)
        return result;
    if (bytes > MAX_ALLOCATION_BYTES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return TRIMMING_IF_FULL(account.card, account_reserve(account, (int64_t)bytes, ret));
}

struct pending_free allocation_begin_free(uint64_t key)
{
    struct pending_free pending = {.key = key};
    pending.bytes = account_withdraw(key, &pending.reservation);
    return pending;
}

CUresult allocation_end_free(const struct pending_free *pending, CUresult result)
{
    if (pending->bytes == 0)
        return result;
    if (result == CUDA_SUCCESS)
        account_release(pending->reservation);
    else
        account_commit(pending->reservation, pending->key, pending->bytes);
    return result;
}
