/*
 * Runs what is queued on a context's streams, one piece at a time, on the card's timeline.
 *
 * A thread for each context sleeps from one piece to the next. Any caller that asks about the work
 * brings it up to date first, so answers do not depend on when the host runs that thread.
 */
#pragma once

#include "cuda/sim/driver.h"

struct op;

/* Something to do. It never changes, so that graphs and streams can share it. */
struct work {
    const struct work_kind *kind;
    int references;
};

/* Each function is optional. Work with neither `run` nor `call` takes no time. */
struct work_kind {
    CUgraphNodeType type;
    void (*queued)(struct op *op);
    /* Does the next piece on the GPU, and sets `left_ns` and `last_piece`. An error is a fault. */
    CUresult (*run)(struct op *op, int64_t start_ns);
    void (*call)(const struct work *work, CUresult fault); /* on the host, without the lock */
    void (*release)(struct work *work);
};

/* Returns `size` bytes, zero after the header, or NULL. */
void *work_new(const struct work_kind *kind, size_t size);
struct work *work_ref(struct work *work);
void work_unref(struct work *work);

/* One place in a stream's queue. */
struct op {
    int references;
    struct work *work; /* NULL if it only marks a place or waits, and once it has finished */
    struct stream *stream;
    struct op *next;
    struct op *after; /* in another stream */
    struct op *next_call;
    int64_t ready_ns; /* when it could go on; once it has finished, when it did */
    int64_t left_ns;  /* of the present piece */
    void *progress;   /* for `run`; freed with the op */
    bool last_piece;
    bool calling;
    bool awaited;
    bool finished;
};

/* These accept NULL. */
struct op *op_ref(struct op *op);
void op_unref(struct op *op);
void op_assign(struct op **holder, struct op *op);

struct stream {
    struct context *context;
    struct stream *next;
    CUstream handle; /* NULL once destroyed; the stream lasts until its work is done */
    uint64_t id;
    uint64_t thread; /* whose default stream it is, or 0 */
    unsigned flags;
    struct op *head;
    struct op *last;     /* even if it has finished */
    struct op *followed; /* the last op of another stream that it implicitly waited for */
    int depth;
    int64_t free_since_ns;
    int64_t pace_ns; /* between the ends of its last two ops */

    struct capture *capture;
    struct nodes VECTOR(struct node *) tails; /* what the next captured node depends on */
};

/* Appends to the queue, whatever its depth. `stream->last` is then the new op. */
CUresult engine_queue(struct stream *stream, struct work *work, struct op *after);

/* Whether the op has finished by now. NULL has. */
bool engine_poll(struct op *op);

/* These drop the lock while they wait, so look up again whatever another thread may destroy. */
void engine_wait(struct op *op);
void engine_wait_for_room(struct stream *stream);
void engine_drain(struct context *context);

/* For a context that has been drained, and has ended. */
void engine_stop(struct context *context);
