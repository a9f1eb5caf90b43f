/* Events. One is stamped when its stream reaches it, whoever had the card meanwhile. */

#include "cuda/sim/capture.h"
#include "cuda/sim/pool.h"
#include "cuda/sim/works.h"

struct event {
    struct object object;
    unsigned flags;
    struct op *op;       /* its last record outside a capture */
    uint64_t capture_id; /* not 0 if it was last recorded in one */
    struct nodes tails;
};

struct event_work {
    struct work work;
    CUevent event; /* may be destroyed before a graph that names it is launched */
};

static void release(void *object)
{
    struct event *event = object;
    op_unref(event->op);
    free(event->tails.items);
}

static const struct object_type event_type = {release};

static CUresult find(CUevent handle, struct event **ret)
{
    *ret = object_find(&event_type, handle);
    return *ret ? context_fault((*ret)->object.context) : CUDA_ERROR_INVALID_HANDLE;
}

static struct event *event_of(const struct work *work)
{
    return object_find(&event_type, ((const struct event_work *)work)->event);
}

static void note_record(struct op *op)
{
    struct event *event = event_of(op->work);
    if (event) {
        op_assign(&event->op, op);
        event->capture_id = 0;
    }
}

static const struct work_kind record_kind = {CU_GRAPH_NODE_TYPE_EVENT_RECORD,
                                             .queued = note_record};
static const struct work_kind wait_kind = {.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT};

CUresult event_work(CUevent event, CUgraphNodeType record_or_wait, struct work **ret)
{
    REQUIRE(object_find(&event_type, event), CUDA_ERROR_INVALID_HANDLE);
    struct event_work *work =
        work_new(record_or_wait == record_kind.type ? &record_kind : &wait_kind, sizeof *work);
    REQUIRE(work, CUDA_ERROR_OUT_OF_MEMORY);
    work->event = event;
    *ret = &work->work;
    return CUDA_SUCCESS;
}

struct op *event_work_awaits(const struct work *work)
{
    const struct event *event = work->kind == &wait_kind ? event_of(work) : NULL;
    return event ? event->op : NULL;
}

static CUresult create(struct context *context, unsigned flags, CUevent *ret)
{
    REQUIRE(!(flags & CU_EVENT_INTERPROCESS), CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(ret && flags < CU_EVENT_INTERPROCESS, CUDA_ERROR_INVALID_VALUE);
    struct event *event = object_new(&event_type, sizeof *event, context);
    REQUIRE(event, CUDA_ERROR_OUT_OF_MEMORY);
    event->flags = flags;
    *ret = (CUevent)event;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    return IN_CONTEXT(create(context, Flags, phEvent));
}

static CUresult destroy(CUevent handle)
{
    REQUIRE(object_find(&event_type, handle), CUDA_ERROR_INVALID_HANDLE);
    object_destroy(handle);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent hEvent)
{
    return LOCKED(destroy(hEvent));
}
SAME_AS(cuEventDestroy, cuEventDestroy_v2);

static CUresult submit(struct stream *stream, CUevent handle, CUgraphNodeType type)
{
    struct work *work;
    TRY(event_work(handle, type, &work));
    return stream_submit(stream, work);
}

static CUresult record(struct stream *stream, CUevent handle, unsigned flags)
{
    struct event *event;
    TRY(find(handle, &event));
    REQUIRE(event->object.context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!flags || stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    if (!stream->capture || flags)
        return submit(stream, handle, record_kind.type);

    event->capture_id = stream->capture->id;
    event->tails.count = 0;
    return nodes_merge(&event->tails, stream->tails.items, stream->tails.count);
}

TWINS(cuEventRecord, _ptsz, (CUevent event, CUstream handle),
      ON_STREAM(handle, record(stream, event, 0)));
TWINS(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream handle, unsigned flags),
      ON_STREAM(handle, record(stream, event, flags)));

static CUresult record_all(struct context *context, CUevent handle)
{
    TRY(capture_forbid_in(context));
    return WITH(stream, stream_after_all, context, record(stream, handle, 0));
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent)
{
    return LOCKED(WITH(context, context_find, hCtx, record_all(context, hEvent)));
}

static CUresult wait_for(struct stream *stream, CUevent handle, unsigned flags)
{
    struct event *event;
    TRY(find(handle, &event));
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!flags || stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    if (flags)
        return submit(stream, handle, wait_kind.type);
    if (event->capture_id)
        return capture_join(stream, event->capture_id, &event->tails);
    if (!event->op)
        return CUDA_SUCCESS;
    return stream->capture ? capture_fail(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
                           : stream_queue(stream, NULL, event->op);
}

TWINS(cuStreamWaitEvent, _ptsz, (CUstream handle, CUevent event, unsigned flags),
      ON_STREAM(handle, wait_for(stream, event, flags)));

static CUresult find_uncaptured(CUevent handle, struct event **ret)
{
    TRY(find(handle, ret));
    if ((*ret)->capture_id)
        return capture_fail(capture_with_id((*ret)->capture_id), CUDA_ERROR_CAPTURED_EVENT);
    return CUDA_SUCCESS;
}

static CUresult query(struct event *event)
{
    TRY(capture_forbid_unsafe_call());
    return engine_poll(event->op) ? context_fault(event->object.context) : CUDA_ERROR_NOT_READY;
}

CUresult cuEventQuery(CUevent hEvent)
{
    return LOCKED(WITH(event, find_uncaptured, hEvent, query(event)));
}

static CUresult synchronize(struct event *event)
{
    struct context *context = event->object.context;
    TRY(capture_forbid_unsafe_call());
    engine_wait(event->op);
    pool_release_spare();
    return context_fault(context);
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    return LOCKED(WITH(event, find_uncaptured, hEvent, synchronize(event)));
}

static CUresult get_stamp(CUevent handle, int64_t *ret_ns)
{
    struct event *event;
    TRY(find_uncaptured(handle, &event));
    REQUIRE(event->op && !(event->flags & CU_EVENT_DISABLE_TIMING), CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(engine_poll(event->op), CUDA_ERROR_NOT_READY);
    *ret_ns = event->op->ready_ns;
    return CUDA_SUCCESS;
}

static CUresult get_elapsed(CUevent start, CUevent end, float *ret_ms)
{
    int64_t start_ns;
    int64_t end_ns;
    TRY(get_stamp(start, &start_ns));
    TRY(get_stamp(end, &end_ns));
    return ANSWER(ret_ms, (float)((double)(end_ns - start_ns) / 1e6));
}

CUresult cuEventElapsedTime_v2(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    return LOCKED(get_elapsed(hStart, hEnd, pMilliseconds));
}
SAME_AS(cuEventElapsedTime, cuEventElapsedTime_v2);
