#include "cuda/limiter/ties.h"

#include <pthread.h>
#include <stdlib.h>

#include "cuda/limiter/cards.h"
#include "cuda/limiter/spans.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct spans addresses;
static _Atomic int64_t managed, on_host, shared;

enum slice_fault ties_obstacle(void)
{
    if (managed > 0 || on_host > 0)
        return SLICE_FAULT_MANAGED;
    return shared > 0 ? SLICE_FAULT_SHARED : SLICE_FAULT_NONE;
}

/* One that we cannot remember, or that goes with its context, counts for good. */
void ties_add_managed(CUdeviceptr address)
{
    struct span *span = malloc(sizeof *span);

    managed++;
    if (!span)
        return;
    *span = (struct span){address, 1};
    pthread_mutex_lock(&lock);
    if (!spans_add(&addresses, span))
        free(span);
    pthread_mutex_unlock(&lock);
}

void ties_remove_managed(CUdeviceptr address)
{
    if (managed == 0 || cards_inherited())
        return;
    pthread_mutex_lock(&lock);
    struct span *span = spans_take(&addresses, address, 1);
    pthread_mutex_unlock(&lock);
    managed -= span != NULL;
    free(span);
}

void ties_count_on_host(int change)
{
    on_host += change;
}

void ties_count_shared(int change)
{
    shared += change;
}
