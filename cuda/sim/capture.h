/* Stream capture. A call that a capture forbids also invalidates it. */
#pragma once

#include "cuda/sim/graph.h"
#include "cuda/sim/stream.h"

struct capture {
    struct capture *next;
    uint64_t id;
    uint64_t thread;
    CUstreamCaptureMode mode;
    struct stream *origin;
    struct VECTOR(struct stream *) streams;
    struct graph *graph;
    bool owns_graph;
    bool invalidated;
};

/* NULL once it has ended. */
struct capture *capture_with_id(uint64_t id);

/* Invalidates the capture, if there is one, and returns `error`. */
CUresult capture_fail(struct capture *capture, CUresult error);

/* A stream takes no work once its capture has failed, or if the work would wait for a capture. */
CUresult capture_admit(struct stream *stream);

/* For calls that cannot be captured: on one stream, or on all of a context's. */
CUresult capture_forbid_on(struct stream *stream);
CUresult capture_forbid_in(const struct context *context);

/* For calls that the capture modes govern, such as cuMemAlloc and cuEventQuery. */
CUresult capture_forbid_unsafe_call(void);

CUresult capture_add(struct stream *stream, struct work *work);

/* Makes the stream part of a capture, and its next node depend on `tails`. */
CUresult capture_join(struct stream *stream, uint64_t id, const struct nodes *tails);

/* For a stream that is being destroyed. */
void capture_abandon(struct stream *stream);
