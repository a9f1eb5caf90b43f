#include "cuda/limiter/marks.h"

#include "cuda/limiter/capture.h"
#include "cuda/limiter/captures.h"

struct mark marks[MARKS_MAX_CONTEXTS];
_Atomic int marks_used;

/* For filling a vacant mark. Never held while waiting for one that is in use. */
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

bool marks_add(CUcontext context, uint64_t account, struct keeper *keeper)
{
    pthread_mutex_lock(&table_lock);
    int vacant = 0;
    while (vacant < marks_used && marks[vacant].context)
        vacant++;
    if (!marks_keeper_of(context) && vacant < MARKS_MAX_CONTEXTS) {
        if (vacant == marks_used)
            marks[vacant].in_use = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
        marks[vacant].keeper = keeper;
        marks[vacant].account = account;
        marks[vacant].context = context;
        marks_used += vacant == marks_used;
    }
    bool known = marks_keeper_of(context);
    pthread_mutex_unlock(&table_lock);
    return known;
}

static bool matches(const struct mark *mark, uint64_t account, CUcontext context)
{
    CUcontext marked = mark->context;
    return marked && mark->account == account && (!context || marked == context);
}

static bool lock_if_matches(struct mark *mark, uint64_t account, CUcontext context)
{
    if (!matches(mark, account, context))
        return false;
    pthread_mutex_lock(&mark->in_use);
    if (matches(mark, account, context))
        return true;
    pthread_mutex_unlock(&mark->in_use);
    return false;
}

static void await(struct mark *mark)
{
    if (mark->placed)
        DRIVER(cuEventSynchronize)(mark->event);
    mark->placed = false;
}

struct held_marks marks_hold(uint64_t account, CUcontext context)
{
    struct held_marks held = {0};
    for (int i = 0; i < marks_used; i++) {
        held.is_held[i] = lock_if_matches(&marks[i], account, context);
        if (!held.is_held[i] || !marks[i].event)
            continue;
        CUstreamCaptureMode mode = capture_relax();
        await(&marks[i]);
        DRIVER(cuEventDestroy_v2)(marks[i].event);
        marks[i].event = NULL;
        capture_restore(mode);
    }
    return held;
}

void marks_release(const struct held_marks *held)
{
    for (int i = 0; i < marks_used; i++)
        if (held->is_held[i])
            pthread_mutex_unlock(&marks[i].in_use);
}

void marks_forget(uint64_t account, CUcontext context)
{
    for (struct mark *mark = marks; mark < marks + marks_used; mark++) {
        if (!lock_if_matches(mark, account, context))
            continue;
        mark->event = NULL;
        mark->placed = false;
        mark->context = NULL;
        pthread_mutex_unlock(&mark->in_use);
    }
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
    for (struct mark *mark = marks; mark < marks + marks_used; mark++) {
        if (mark->keeper != keeper)
            continue;
        pthread_mutex_lock(&mark->in_use);
        CUcontext context = mark->context;
        if (context && mark->keeper == keeper && captures_exclude()) {
            place(mark, context);
            captures_admit();
        }
        pthread_mutex_unlock(&mark->in_use);
    }
}

void marks_await(const struct keeper *keeper)
{
    for (struct mark *mark = marks; mark < marks + marks_used; mark++) {
        if (mark->keeper != keeper)
            continue;
        pthread_mutex_lock(&mark->in_use);
        await(mark);
        pthread_mutex_unlock(&mark->in_use);
    }
}
