#include "cuda/limiter/captures.h"

#include <pthread.h>
#include <stdlib.h>

#include "cuda/limiter/capture.h"
#include "cuda/limiter/cards.h"
#include "cuda/limiter/futex.h"

/* CU_STREAM_PER_THREAD names another stream in each thread and context. */
struct origin {
    CUstream stream;
    void *thread;
    CUcontext context;
};

struct capture {
    struct capture *next;
    struct origin origin;
    uint64_t account;
};

_Atomic int captures_open;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct capture *captures;
static _Atomic int excluders;

static struct origin origin_of(CUstream stream)
{
    struct origin origin = {.stream = stream};
    if (stream == CU_STREAM_PER_THREAD) {
        origin.thread = __builtin_thread_pointer();
        DRIVER(cuCtxGetCurrent)(&origin.context);
    }
    return origin;
}

static bool same_origin(struct origin a, struct origin b)
{
    return a.stream == b.stream && a.thread == b.thread && a.context == b.context;
}

/* The link to the capture, or the list's last, which is NULL. */
static struct capture **link_to(struct origin origin)
{
    struct capture **link = &captures;
    while (*link && !same_origin((*link)->origin, origin))
        link = &(*link)->next;
    return link;
}

struct capture *captures_prepare(void)
{
    struct capture *capture = malloc(sizeof *capture);
    if (!capture)
        return NULL;
    captures_open++;
    while (excluders > 0)
        sleep_ns(MS / 10);
    return capture;
}

CUresult captures_begin(struct capture *capture, CUstream stream, uint64_t account, CUresult result)
{
    *capture = (struct capture){.origin = origin_of(stream), .account = account};
    captures_end(capture, result != CUDA_SUCCESS);
    return result;
}

struct capture *captures_take(CUstream stream)
{
    if (captures_open == 0 || cards_inherited())
        return NULL;

    struct origin origin = origin_of(stream);
    pthread_mutex_lock(&lock);
    struct capture **link = link_to(origin);
    struct capture *capture = *link;
    if (capture)
        *link = capture->next;
    pthread_mutex_unlock(&lock);
    return capture;
}

void captures_end(struct capture *capture, bool ended)
{
    if (capture && ended) {
        free(capture);
        captures_open--;
    } else if (capture) {
        pthread_mutex_lock(&lock);
        capture->next = captures;
        captures = capture;
        pthread_mutex_unlock(&lock);
    }
}

/* The driver knows which streams have joined, but need not own to a capture for a graphics API. */
bool captures_divert(CUstream stream)
{
    struct origin origin = origin_of(stream);
    pthread_mutex_lock(&lock);
    bool began_here = *link_to(origin);
    pthread_mutex_unlock(&lock);
    return began_here || capture_diverts(stream);
}

void captures_forget(uint64_t account)
{
    pthread_mutex_lock(&lock);
    for (struct capture **link = &captures; *link;) {
        struct capture *capture = *link;
        if (capture->account == account) {
            *link = capture->next;
            captures_end(capture, true);
        } else {
            link = &capture->next;
        }
    }
    pthread_mutex_unlock(&lock);
}

bool captures_exclude(void)
{
    excluders++;
    if (captures_open == 0)
        return true;
    captures_admit();
    return false;
}

void captures_admit(void)
{
    excluders--;
}
