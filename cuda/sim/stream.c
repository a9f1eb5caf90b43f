#include "cuda/sim/stream.h"

#include "cuda/sim/capture.h"
#include "cuda/sim/pool.h"

#define STREAM_AFTER_ALL ((CUstream)3)

struct stream_handle {
    struct object object;
    struct stream *stream;
};

/* The engine frees the stream. */
static void release(void *object)
{
    struct stream *stream = ((struct stream_handle *)object)->stream;
    capture_abandon(stream);
    stream->handle = NULL;
}

static const struct object_type stream_type = {release};

static CUresult create(struct context *context, unsigned flags, struct stream **ret)
{
    static uint64_t streams_seen;
    struct stream *stream = malloc(sizeof *stream);
    struct stream_handle *handle =
        stream ? object_new(&stream_type, sizeof *handle, context) : NULL;
    if (!handle) {
        free(stream);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *stream = (struct stream){.context = context,
                              .next = context->streams,
                              .handle = (CUstream)handle,
                              .id = ++streams_seen,
                              .flags = flags};
    *ret = handle->stream = context->streams = stream;
    return CUDA_SUCCESS;
}

static CUresult find_or_create(struct context *context, CUstream name, unsigned flags,
                               struct stream **ret)
{
    uint64_t thread = name == CU_STREAM_PER_THREAD ? this_thread.id : 0;
    for (*ret = context->streams; *ret; *ret = (*ret)->next)
        if ((*ret)->handle == name && (*ret)->thread == thread)
            return CUDA_SUCCESS;

    TRY(create(context, flags, ret));
    (*ret)->handle = name;
    (*ret)->thread = thread;
    return CUDA_SUCCESS;
}

CUresult stream_find(CUstream handle, struct stream **ret)
{
    if (!handle)
        handle = this_thread.per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
        return WITH(context, context_find, NULL,
                    find_or_create(context, handle, CU_STREAM_DEFAULT, ret));

    const struct stream_handle *found = object_find(&stream_type, handle);
    REQUIRE(found, CUDA_ERROR_INVALID_HANDLE);
    *ret = found->stream;
    return context_fault(found->stream->context);
}

CUresult stream_open(CUstream handle, struct stream **ret)
{
    for (;;) {
        TRY(stream_find(handle, ret));
        if ((*ret)->capture || (*ret)->depth < STREAM_DEPTH)
            return capture_admit(*ret);
        engine_wait_for_room(*ret);
    }
}

static bool implicitly_follows(const struct stream *stream, const struct stream *other)
{
    if (other == stream || !other->head)
        return false;
    if (stream->handle == STREAM_AFTER_ALL)
        return true;
    return stream_is_blocking(stream) && stream_is_blocking(other) &&
           (stream->handle == CU_STREAM_LEGACY || other->handle == CU_STREAM_LEGACY);
}

/* Queuing lets the engine free other streams, so their last ops are gathered first. */
static CUresult queue_implicit_waits(struct stream *stream)
{
    struct VECTOR(struct op *) ends = {0};
    CUresult result = CUDA_SUCCESS;
    for (struct stream *other = stream->context->streams; other; other = other->next) {
        if (!implicitly_follows(stream, other) || other->last == stream->followed)
            continue;
        if (vector_add(&ends, other->last))
            op_ref(other->last);
        else
            result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    vector_each(end, &ends) {
        if (result == CUDA_SUCCESS)
            result = engine_queue(stream, NULL, *end);
        if (result == CUDA_SUCCESS)
            op_assign(&stream->followed, *end);
        op_unref(*end);
    }
    free(ends.items);
    return result;
}

CUresult stream_queue(struct stream *stream, struct work *work, struct op *after)
{
    TRY(queue_implicit_waits(stream));
    return engine_queue(stream, work, after);
}

CUresult stream_after_all(struct context *context, struct stream **ret)
{
    return find_or_create(context, STREAM_AFTER_ALL, CU_STREAM_NON_BLOCKING, ret);
}

CUresult stream_submit(struct stream *stream, struct work *work)
{
    CUresult result =
        stream->capture ? capture_add(stream, work) : stream_queue(stream, work, NULL);
    work_unref(work);
    return result;
}

CUresult stream_finish(struct stream *stream)
{
    struct context *context = stream->context;
    engine_wait(stream->last);
    return context_fault(context);
}

static CUresult create_handle(struct context *context, unsigned flags, CUstream *ret)
{
    struct stream *stream;
    REQUIRE(ret && flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
    TRY(create(context, flags, &stream));
    *ret = stream->handle;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    return IN_CONTEXT(create_handle(context, Flags, phStream));
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned flags, int priority)
{
    (void)priority;
    return cuStreamCreate(phStream, flags);
}

static CUresult destroy(CUstream handle)
{
    REQUIRE(object_find(&stream_type, handle), CUDA_ERROR_INVALID_HANDLE);
    object_destroy(handle);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream hStream)
{
    return LOCKED(destroy(hStream));
}
SAME_AS(cuStreamDestroy, cuStreamDestroy_v2);

/* Asking about the legacy stream asks about every blocking one. */
static CUresult prepare_to_ask(struct stream *stream)
{
    TRY(capture_forbid_on(stream));
    TRY(capture_admit(stream));
    TRY(capture_forbid_unsafe_call());
    return stream->handle == CU_STREAM_LEGACY ? queue_implicit_waits(stream) : CUDA_SUCCESS;
}

static CUresult query(struct stream *stream)
{
    TRY(prepare_to_ask(stream));
    return engine_poll(stream->last) ? context_fault(stream->context) : CUDA_ERROR_NOT_READY;
}

static CUresult synchronize(struct stream *stream)
{
    TRY(prepare_to_ask(stream));
    TRY(stream_finish(stream));
    pool_release_spare();
    return CUDA_SUCCESS;
}

static CUresult get_context(const struct stream *stream, CUcontext *ret, CUgreenCtx *green)
{
    STORE(green, NULL);
    return ANSWER(ret, (CUcontext)stream->context);
}

TWINS(cuStreamQuery, _ptsz, (CUstream handle), OF_STREAM(handle, query(stream)));
TWINS(cuStreamSynchronize, _ptsz, (CUstream handle), OF_STREAM(handle, synchronize(stream)));
TWINS(cuStreamGetFlags, _ptsz, (CUstream handle, unsigned *ret),
      OF_STREAM(handle, ANSWER(ret, stream->flags)));
TWINS(cuStreamGetPriority, _ptsz, (CUstream handle, int *ret), OF_STREAM(handle, ANSWER(ret, 0)));
TWINS(cuStreamGetId, _ptsz, (CUstream handle, unsigned long long *ret),
      OF_STREAM(handle, ANSWER(ret, stream->id)));
TWINS(cuStreamGetDevice, _ptsz, (CUstream handle, CUdevice *ret),
      OF_STREAM(handle, ANSWER(ret, stream->context->device->ordinal)));
TWINS(cuStreamGetCtx, _ptsz, (CUstream handle, CUcontext *ret),
      OF_STREAM(handle, get_context(stream, ret, NULL)));
TWINS(cuStreamGetCtx_v2, _ptsz, (CUstream handle, CUcontext *ret, CUgreenCtx *green),
      OF_STREAM(handle, get_context(stream, ret, green)));
