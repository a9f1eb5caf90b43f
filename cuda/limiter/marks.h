/*
 * The contexts in which this process starts work, and the means to wait for that work: an event
 * recorded across each whole context, which covers every stream and costs a launch nothing.
 * Each mark belongs to the account that pays for its context, and ends with it.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "cuda/cuda_abi.h"

#define MARKS_MAX_CONTEXTS 256

struct keeper;

struct mark {
    _Atomic(CUcontext) context; /* NULL if this one is vacant */
    struct keeper *_Atomic keeper;
    _Atomic uint64_t account;
    pthread_mutex_t in_use; /* by the keeper while it is in the driver, or by marks_hold */
    CUevent event;
    bool placed;
};

/* These are here only so that the launch path can be inline. */
extern struct mark marks[MARKS_MAX_CONTEXTS];
extern _Atomic int marks_used;

/* NULL if the context is new to us. */
static inline struct keeper *marks_keeper_of(CUcontext context)
{
    for (int i = 0; context && i < marks_used; i++)
        if (marks[i].context == context)
            return marks[i].keeper;
    return NULL;
}

/* False if there are too many. */
bool marks_add(CUcontext context, uint64_t account, struct keeper *keeper);

struct held_marks {
    bool is_held[MARKS_MAX_CONTEXTS];
};

/*
 * Between these two an account's contexts may end, or only `context` if that is not NULL. Their
 * keeper stays out of them, and takes their work to be still in flight. Holding waits for the work
 * that is marked, as the end of a context does, so it is not for a call that will end none.
 */
struct held_marks marks_hold(uint64_t account, CUcontext context);
void marks_release(const struct held_marks *held);

/* After those contexts have ended. */
void marks_forget(uint64_t account, CUcontext context);

/* Marks the work so far in the keeper's contexts. marks_await must follow, and waits for it. */
void marks_place(const struct keeper *keeper);
void marks_await(const struct keeper *keeper);
