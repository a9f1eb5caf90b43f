#include "cuda/limiter/pause.h"

#include <pthread.h>
#include <sys/param.h>

#include "cuda/limiter/accounts.h"
#include "cuda/limiter/capture.h"
#include "cuda/limiter/captures.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/futex.h"
#include "cuda/limiter/visits.h"

#define FIRST_PATIENCE_NS (250 * MS)
#define MOST_PATIENCE_NS (64000 * MS)
#define REST_NS (100 * MS) /* for the program, after a try that failed */
#define LOOK_NS (MS / 10)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* held for the whole of a pause */
static _Atomic int64_t next_patience_ns = FIRST_PATIENCE_NS;
static CUcontext callers_context;
static CUstreamCaptureMode callers_mode;

static bool nap_before(int64_t deadline_ns)
{
    sleep_ns(LOOK_NS);
    return monotonic_ns() < deadline_ns;
}

/* cuCtxSynchronize could not be given up. A context that has faulted runs nothing. */
static bool drain(CUcontext context, int64_t deadline_ns)
{
    CUevent end;
    if (DRIVER(cuCtxSetCurrent)(context) != CUDA_SUCCESS)
        return true;
    CUresult result = DRIVER(cuEventCreate)(&end, CU_EVENT_DISABLE_TIMING);
    if (result != CUDA_SUCCESS)
        return result != CUDA_ERROR_OUT_OF_MEMORY;

    if (DRIVER(cuCtxRecordEvent)(context, end) != CUDA_SUCCESS)
        DRIVER(cuCtxSynchronize)();
    do
        result = DRIVER(cuEventQuery)(end);
    while (result == CUDA_ERROR_NOT_READY && nap_before(deadline_ns));
    DRIVER(cuEventDestroy_v2)(end);
    return result != CUDA_ERROR_NOT_READY;
}

static bool come_to_rest(int64_t deadline_ns)
{
    while (!visits_have_ended())
        if (!nap_before(deadline_ns))
            return false;

    struct account_ref account = {0};
    for (CUcontext context; (context = account_next_context(&account));)
        if (!drain(context, deadline_ns))
            return false;
    return true;
}

/* A capture ends only if the program goes on, so nothing is shut out until then. */
static bool exclude_captures(int64_t deadline_ns)
{
    while (!captures_exclude())
        if (!nap_before(deadline_ns))
            return false;
    return true;
}

enum outcome {
    PAUSED,
    CAPTURING,
    BUSY
};

static enum outcome try_to_pause(int64_t patience_ns)
{
    pthread_mutex_lock(&lock);
    if (!exclude_captures(monotonic_ns() + FIRST_PATIENCE_NS)) {
        pthread_mutex_unlock(&lock);
        return CAPTURING;
    }
    callers_mode = capture_relax();
    DRIVER(cuCtxGetCurrent)(&callers_context);
    visits_shut();

    if (come_to_rest(monotonic_ns() + patience_ns))
        return PAUSED;
    pause_end();
    sleep_ns(REST_NS);
    return BUSY;
}

bool pause_begin(void)
{
    int64_t patience_ns = next_patience_ns;
    enum outcome outcome = try_to_pause(patience_ns);

    if (outcome != CAPTURING)
        next_patience_ns =
            outcome == BUSY ? MIN(4 * patience_ns, MOST_PATIENCE_NS) : FIRST_PATIENCE_NS;
    return outcome == PAUSED;
}

bool pause_begin_within(int64_t patience_ns)
{
    return try_to_pause(patience_ns) == PAUSED;
}

void pause_end(void)
{
    CUcontext current = NULL;
    DRIVER(cuCtxGetCurrent)(&current);
    if (current != callers_context)
        DRIVER(cuCtxSetCurrent)(callers_context);
    capture_restore(callers_mode);
    visits_open();
    captures_admit();
    pthread_mutex_unlock(&lock);
}

CUresult pause_enter_context_of(const struct card *card)
{
    struct account_ref account = {0};
    for (CUcontext context; (context = account_next_context(&account));)
        if (account.card == card)
            return DRIVER(cuCtxSetCurrent)(context);
    return CUDA_ERROR_INVALID_CONTEXT;
}
