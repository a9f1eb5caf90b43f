/* Host functions in streams. */

#include "cuda/sim/capture.h"
#include "cuda/sim/works.h"

struct callback {
    struct work work;
    CUhostFn function;
    CUstreamCallback with_status; /* the older kind, which is called even after a fault */
    CUstream stream;
    void *data;
};

static void call(const struct work *work, CUresult fault)
{
    const struct callback *callback = (const struct callback *)work;
    if (callback->with_status)
        callback->with_status(callback->stream, fault, callback->data);
    else if (fault == CUDA_SUCCESS)
        callback->function(callback->data);
}

static const struct work_kind callback_kind = {CU_GRAPH_NODE_TYPE_HOST, .call = call};

static CUresult make(struct callback model, struct work **ret)
{
    REQUIRE(model.function || model.with_status, CUDA_ERROR_INVALID_VALUE);
    struct callback *callback = work_new(&callback_kind, sizeof *callback);
    REQUIRE(callback, CUDA_ERROR_OUT_OF_MEMORY);
    model.work = callback->work;
    *callback = model;
    *ret = &callback->work;
    return CUDA_SUCCESS;
}

CUresult host_work(CUhostFn function, void *data, struct work **ret)
{
    return make((struct callback){.function = function, .data = data}, ret);
}

static CUresult submit(struct stream *stream, struct callback model)
{
    struct work *work;
    if (model.with_status)
        TRY(capture_forbid_on(stream));
    TRY(make(model, &work));
    return stream_submit(stream, work);
}

TWINS(cuLaunchHostFunc, _ptsz, (CUstream handle, CUhostFn function, void *data),
      ON_STREAM(handle, submit(stream, (struct callback){.function = function, .data = data})));

TWINS(cuStreamAddCallback, _ptsz,
      (CUstream handle, CUstreamCallback callback, void *data, unsigned flags),
      flags ? CUDA_ERROR_INVALID_VALUE
            : ON_STREAM(handle, submit(stream, (struct callback){.with_status = callback,
                                                                 .stream = handle,
                                                                 .data = data})));
