#include "cuda/limiter/marks.h"

#include "cuda/limiter/cards.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/futex.h"

struct mark marks[MARKS_MAX_CONTEXTS];
_Atomic int marks_used;
_Atomic int marks_open_captures;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int placing; /* keepers that saw no capture, and are now in the driver */

bool marks_add(CUcontext context, struct keeper *keeper)
{
    pthread_mutex_lock(&table_lock);
    int vacant = 0;
    while (vacant < marks_used && marks[vacant].context)
        vacant++;
    if (!marks_keeper_of(context) && vacant < MARKS_MAX_CONTEXTS) {
        marks[vacant].keeper = keeper;
        marks[vacant].context = context;
        marks_used += vacant == marks_used;
    }
    bool known = marks_keeper_of(context);
    pthread_mutex_unlock(&table_lock);
    return known;
}

void marks_forget(CUcontext context)
{
    if (cards_inherited())
        return;
    pthread_mutex_lock(&table_lock);
    for (struct mark *mark = marks; mark < marks + marks_used; mark++) {
        if (context && mark->context != context)
            continue;
        mark->context = NULL;
        pthread_mutex_lock(&mark->in_use);
        if (mark->event)
            DRIVER(cuEventDestroy_v2)(mark->event);
        mark->event = NULL;
        pthread_mutex_unlock(&mark->in_use);
    }
    pthread_mutex_unlock(&table_lock);
}

void marks_begin_capture(void)
{
    marks_open_captures++;
    while (placing > 0 && !cards_inherited())
        sleep_ns(MS / 10);
}

void marks_end_capture(void)
{
    int open = marks_open_captures;
    while (open > 0 && !atomic_compare_exchange_weak(&marks_open_captures, &open, open - 1))
        continue;
}

/* Drivers before CUDA 12.5 have no cuCtxRecordEvent. There, wait now and leave the card a gap. */
static void place(struct mark *mark, CUcontext context)
{
    if (DRIVER(cuCtxSetCurrent)(context) != CUDA_SUCCESS)
        return;
    if (!mark->event)
        DRIVER(cuEventCreate)(&mark->event, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING);
    mark->placed = mark->event && DRIVER(cuCtxRecordEvent)(context, mark->event) == CUDA_SUCCESS;
    if (!mark->placed)
        DRIVER(cuCtxSynchronize)();
    DRIVER(cuCtxSetCurrent)(NULL);
}

void marks_place(const struct keeper *keeper)
{
    placing++;
    for (struct mark *mark = marks; mark < marks + marks_used && marks_open_captures == 0; mark++) {
        if (mark->keeper != keeper)
            continue;
        pthread_mutex_lock(&mark->in_use);
        CUcontext context = mark->context;
        if (context && mark->keeper == keeper)
            place(mark, context);
        pthread_mutex_unlock(&mark->in_use);
    }
    placing--;
}

void marks_await(const struct keeper *keeper)
{
    for (struct mark *mark = marks; mark < marks + marks_used; mark++) {
        if (mark->keeper != keeper)
            continue;
        pthread_mutex_lock(&mark->in_use);
        if (mark->placed && mark->event)
            DRIVER(cuEventSynchronize)(mark->event);
        mark->placed = false;
        pthread_mutex_unlock(&mark->in_use);
    }
}
