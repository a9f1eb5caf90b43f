#include "cuda/sim/engine.h"

#include <sys/prctl.h>

#include "cuda/sim/timeline.h"

/* How long the lock is held at a stretch when the work is behind, and the pause that follows. */
#define STRETCH_NS 1000000
#define PAUSE_NS 20000

#define MAX_DOZE_NS 500000
#define XID_MEMORY_FAULT 31
#define XID_EXCEPTION 13

/* When the engine should look again, if not at a time. */
enum {
    WHEN_KICKED = -1,
    WHEN_TURN_PASSES = -2,
};

static pthread_cond_t awaited_finished = PTHREAD_COND_INITIALIZER;
static pthread_cond_t kicked = PTHREAD_COND_INITIALIZER;
static pthread_cond_t call_queued = PTHREAD_COND_INITIALIZER;
static struct op *calls;

void *work_new(const struct work_kind *kind, size_t size)
{
    struct work *work = calloc(1, size);
    if (work)
        *work = (struct work){kind, 1};
    return work;
}

struct work *work_ref(struct work *work)
{
    if (work)
        work->references++;
    return work;
}

void work_unref(struct work *work)
{
    if (!work || --work->references > 0)
        return;
    if (work->kind->release)
        work->kind->release(work);
    free(work);
}

struct op *op_ref(struct op *op)
{
    if (op)
        op->references++;
    return op;
}

void op_unref(struct op *op)
{
    if (op && --op->references == 0)
        free(op);
}

void op_assign(struct op **holder, struct op *op)
{
    op_ref(op);
    op_unref(*holder);
    *holder = op;
}

static void finish(struct op *op)
{
    struct stream *stream = op->stream;
    if (op->last_piece && op->work && op->work->kind->type == CU_GRAPH_NODE_TYPE_KERNEL)
        stream->context->device->seat.tenant->kernels++;
    stream->head = op->next;
    stream->depth--;
    if (op->last_piece)
        stream->pace_ns = op->ready_ns - stream->free_since_ns;
    stream->free_since_ns = op->ready_ns;

    op->finished = true;
    if (op->awaited) {
        pthread_cond_broadcast(&awaited_finished);
        pthread_cond_broadcast(&kicked);
    }
    work_unref(op->work);
    op->work = NULL;
    free(op->progress);
    op_unref(op->after);
    op_unref(op);
}

static void queue_call(struct op *op)
{
    struct op **end = &calls;
    while (*end)
        end = &(*end)->next_call;
    *end = op;
    op->calling = true;
    pthread_cond_signal(&call_queued);
}

/* Finishes what needs no more of the GPU. Returns the op that does, or NULL. */
static struct op *settle(struct stream *stream, int64_t now_ns, bool *moved)
{
    for (struct op *op = stream->head, *next; op; op = next) {
        if (op->calling || (op->after && !op->after->finished))
            return NULL;
        op->ready_ns = sim_max(op->ready_ns, stream->free_since_ns);
        if (op->after)
            op->ready_ns = sim_max(op->ready_ns, op->after->ready_ns);

        if (op->work && op->work->kind->call) {
            queue_call(op);
            return NULL;
        }
        bool ran = op->last_piece && op->left_ns == 0 && op->ready_ns <= now_ns;
        if (op->work && op->work->kind->run && !ran && stream->context->fault == CUDA_SUCCESS)
            return op;
        next = op->next;
        finish(op);
        *moved = true;
    }
    return NULL;
}

static void free_stream(struct stream **link)
{
    struct stream *stream = *link;
    *link = stream->next;
    op_unref(stream->last);
    op_unref(stream->followed);
    free(stream->tails.items);
    free(stream);
}

/* The op that has waited longest for the GPU, or NULL. */
static struct op *choose(struct context *context, int64_t now_ns)
{
    struct op *chosen = NULL;
    for (bool moved = true; moved;) {
        moved = false;
        chosen = NULL;
        for (struct stream **link = &context->streams; *link;) {
            struct op *op = settle(*link, now_ns, &moved);
            if (op && (!chosen || op->ready_ns < chosen->ready_ns))
                chosen = op;
            if (!(*link)->handle && !(*link)->head && !(*link)->capture)
                free_stream(link);
            else
                link = &(*link)->next;
        }
    }
    return chosen;
}

static void run_piece(struct context *context, struct op *op, int64_t start_ns)
{
    struct sim_seat *seat = &context->device->seat;
    if (op->left_ns == 0)
        context->fault = op->work->kind->run(op, start_ns);
    if (context->fault != CUDA_SUCCESS) {
        context->device->fault = context->fault;
        bool unmapped = context->fault == CUDA_ERROR_ILLEGAL_ADDRESS;
        sim_xid_raise(&seat->file.page->faults, unmapped ? XID_MEMORY_FAULT : XID_EXCEPTION);
        return;
    }
    int64_t booked_ns = timeline_book(seat, start_ns, op->left_ns);
    op->left_ns -= booked_ns;
    op->ready_ns = start_ns + booked_ns;
    context->booked_until_ns = op->ready_ns;
}

/* Waking for each of many short pieces would burn CPU, and nobody can tell if they run together. */
static int64_t doze_ns(const struct op *op, int64_t piece_ns)
{
    if (!op->last_piece)
        return piece_ns < PAUSE_NS ? PAUSE_NS : 0;
    int64_t ahead_ns = 0;
    for (; !op->awaited && op->next && ahead_ns + piece_ns < MAX_DOZE_NS; op = op->next) {
        if (!op->next->work || op->next->work->kind != op->work->kind)
            break;
        ahead_ns += piece_ns / 2 + 1;
    }
    return ahead_ns;
}

/* Brings the context's work up to the present. Returns when to look again. */
static int64_t advance(struct context *context)
{
    const struct sim_seat *seat = &context->device->seat;
    const int64_t began_ns = sim_now_ns();
    int64_t piece_ns = 0;
    for (int64_t now_ns = began_ns;; now_ns = sim_now_ns()) {
        context_fault(context);
        struct op *op = choose(context, now_ns);
        if (!op) {
            timeline_leave(seat, context->channel);
            return WHEN_KICKED;
        }
        if (context->booked_until_ns > now_ns)
            return context->booked_until_ns + (piece_ns ? doze_ns(op, piece_ns) : 0);
        if (now_ns - began_ns > STRETCH_NS)
            return now_ns + PAUSE_NS;

        int64_t start_ns = timeline_claim(seat, context->channel, op->ready_ns);
        if (start_ns == 0)
            return WHEN_TURN_PASSES;
        run_piece(context, op, start_ns);
        piece_ns = op->ready_ns - start_ns;
    }
}

static void advance_and_kick(struct context *context)
{
    if (advance(context) != WHEN_KICKED && context->engine_idle)
        pthread_cond_broadcast(&kicked);
}

static void *run_engine(void *argument)
{
    struct context *context = argument;
    prctl(PR_SET_TIMERSLACK, 1);
    pthread_mutex_lock(&driver_lock);
    while (context->alive) {
        int64_t when = advance(context);
        context->engine_idle = when == WHEN_KICKED;
        if (context->engine_idle) {
            pthread_cond_wait(&kicked, &driver_lock);
            continue;
        }
        uint32_t channel = context->channel;
        struct timespec until = sim_timespec(when);
        pthread_mutex_unlock(&driver_lock);
        if (when == WHEN_TURN_PASSES)
            timeline_await_turn(&context->device->seat, channel);
        else
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        pthread_mutex_lock(&driver_lock);
    }
    context->has_engine = false;
    pthread_mutex_unlock(&driver_lock);
    return NULL;
}

static void *run_calls(void *unused)
{
    this_thread.calls_back = true;
    pthread_mutex_lock(&driver_lock);
    for (;;) {
        while (!calls)
            pthread_cond_wait(&call_queued, &driver_lock);
        struct op *op = calls;
        calls = op->next_call;
        struct context *context = op->stream->context;
        CUresult fault = context->fault;

        pthread_mutex_unlock(&driver_lock);
        op->work->kind->call(op->work, fault);
        pthread_mutex_lock(&driver_lock);
        op->ready_ns = sim_now_ns();
        finish(op);
        advance_and_kick(context);
    }
    return unused;
}

static CUresult start_threads(struct context *context, const struct work *work)
{
    static bool has_caller;
    if (!context->has_engine)
        TRY(driver_start_thread(run_engine, context));
    context->has_engine = true;
    if (!has_caller && work && work->kind->call) {
        TRY(driver_start_thread(run_calls, NULL));
        has_caller = true;
    }
    return CUDA_SUCCESS;
}

CUresult engine_queue(struct stream *stream, struct work *work, struct op *after)
{
    TRY(start_threads(stream->context, work));
    struct op *op = malloc(sizeof *op);
    REQUIRE(op, CUDA_ERROR_OUT_OF_MEMORY);
    *op = (struct op){.references = 1,
                      .work = work_ref(work),
                      .stream = stream,
                      .after = op_ref(after),
                      .ready_ns = sim_now_ns()};
    if (after)
        after->awaited = true;

    bool was_idle = !stream->head;
    *(was_idle ? &stream->head : &stream->last->next) = op;
    op_assign(&stream->last, op);
    stream->depth++;
    if (work && work->kind->queued)
        work->kind->queued(op);
    if (was_idle)
        advance_and_kick(stream->context);
    return CUDA_SUCCESS;
}

bool engine_poll(struct op *op)
{
    if (!op || op->finished)
        return true;
    op_ref(op);
    advance_and_kick(op->stream->context);
    bool finished = op->finished;
    op_unref(op);
    return finished;
}

void engine_wait(struct op *op)
{
    if (!op_ref(op))
        return;
    op->awaited = true;
    while (!engine_poll(op))
        pthread_cond_wait(&awaited_finished, &driver_lock);
    op_unref(op);
}

/* Where ops are short, waiting for several saves the host a wake-up for each. */
void engine_wait_for_room(struct stream *stream)
{
    const int most = 32;
    struct op *op = stream->head;
    for (int i = 1;
         i < most && op->next && stream->pace_ns > 0 && i * stream->pace_ns < MAX_DOZE_NS; i++)
        op = op->next;
    engine_wait(op);
}

/* Work that other threads queue meanwhile is not waited for, or this might never return. */
void engine_drain(struct context *context)
{
    struct VECTOR(struct op *) ends = {0};
    for (struct stream *stream = context->streams; stream; stream = stream->next)
        if (stream->head && vector_add(&ends, stream->last))
            op_ref(stream->last);
    vector_each(end, &ends) {
        engine_wait(*end);
        op_unref(*end);
    }
    free(ends.items);
}

void engine_stop(struct context *context)
{
    context->fault = CUDA_ERROR_CONTEXT_IS_DESTROYED;
    engine_drain(context);
    timeline_leave(&context->device->seat, context->channel);
    pthread_cond_broadcast(&kicked);
}
