/*
 * The contexts in which this process starts work, and the means to wait for that work: an event
 * recorded across each whole context, which covers every stream and costs a launch nothing.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "cuda/cuda_abi.h"

#define MARKS_MAX_CONTEXTS 256

struct keeper;

struct mark {
    _Atomic(CUcontext) context; /* NULL if this one is vacant */
    struct keeper *_Atomic keeper;
    pthread_mutex_t in_use; /* held by the keeper while it is in the driver */
    CUevent event;
    bool placed;
};

/* These are here only so that the launch path can be inline. */
extern struct mark marks[MARKS_MAX_CONTEXTS];
extern _Atomic int marks_used;
extern _Atomic int marks_open_captures;

/* NULL if the context is new to us. */
static inline struct keeper *marks_keeper_of(CUcontext context)
{
    for (int i = 0; context && i < marks_used; i++)
        if (marks[i].context == context)
            return marks[i].keeper;
    return NULL;
}

/* False if there are too many. */
bool marks_add(CUcontext context, struct keeper *keeper);

/* Call it before a context may end, with NULL for one whose handle is unknown. It waits until no
 * keeper is using the context. */
void marks_forget(CUcontext context);

/*
 * To mark a context would spoil a stream capture in it. So nothing is marked from before one
 * begins until after it ends, and meanwhile each thread waits for its own work.
 */
void marks_begin_capture(void);
void marks_end_capture(void);

/* Marks the work so far in the keeper's contexts. marks_await must follow, and waits for it. */
void marks_place(const struct keeper *keeper);
void marks_await(const struct keeper *keeper);
