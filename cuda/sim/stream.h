/* Streams as a program sees them: the default ones, their implicit order, and the finite queue. */
#pragma once

#include "cuda/sim/engine.h"

#define STREAM_DEPTH 1024

CUresult stream_find(CUstream handle, struct stream **ret);

/* Finds a stream in order to put work on it. Drops the lock while the queue is full. */
CUresult stream_open(CUstream handle, struct stream **ret);

/* Queues the work, or captures it. Takes the reference. */
CUresult stream_submit(struct stream *stream, struct work *work);

/* Queues, in order with the legacy stream. Borrows `work`. Either of the last two may be NULL. */
CUresult stream_queue(struct stream *stream, struct work *work, struct op *after);

/* A stream of the driver's own, whose work waits for all that the context has queued. */
CUresult stream_after_all(struct context *context, struct stream **ret);

/* Waits for what is on the stream now. Drops the lock meanwhile. */
CUresult stream_finish(struct stream *stream);

/* Whether work on it and on the legacy stream waits for each other. */
static inline bool stream_is_blocking(const struct stream *stream)
{
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

#define ON_STREAM(handle, expression) WITH(stream, stream_open, handle, expression)
#define OF_STREAM(handle, expression) WITH(stream, stream_find, handle, expression)
