/* The state of the simulated libcuda in one process. One lock guards all of it. */
#pragma once

#include <pthread.h>

#include "cuda/cuda_abi.h"
#include "cuda/sim/card.h"
#include "cuda/sim/exports.h"
#include "cuda/sim/object.h"
#include "cuda/sim/vector.h"
#include "cuda/try.h"

#define MAX_BLOCK_THREADS 1024
#define MAX_MULTIPROCESSOR_THREADS 1024
#define MAX_MULTIPROCESSOR_BLOCKS 32
#define MAX_SHARED_BYTES 49152
#define MAX_OPT_IN_SHARED_BYTES 166912 /* of a block that asks, and of a multiprocessor */

struct limits {
    size_t stack_bytes; /* of each thread */
    size_t printf_bytes;
    size_t heap_bytes;
    int64_t extra_bytes; /* what they take from the card, beyond what the defaults do */
};
#define DEFAULT_LIMITS ((struct limits){1024, SIM_MIB, 8 * SIM_MIB, 0})

struct context {
    struct device *device;
    bool alive; /* the struct outlives the context, so that a stale handle is an error */
    uint64_t id;
    unsigned flags;
    CUfunc_cache cache_preference;
    CUresult fault; /* once set, every call in the context returns it */
    int64_t ecc_errors_at_start;
    uint64_t peers; /* a bit for the ordinal of each device whose memory its kernels may use */
    struct limits limits;
    struct context *next; /* among all that there have been */
    struct object *objects;
    struct region *open_block; /* where the next small allocation goes */

    struct stream *streams;
    uint32_t channel;
    bool has_engine;
    bool engine_idle;
    int64_t booked_until_ns;
};

struct device {
    struct sim_seat seat;
    struct context primary;
    int primary_users;
    CUdevice ordinal;
    CUresult fault; /* of a kernel, which no later context of this process escapes */
    struct pool *default_pool;
    struct pool *current_pool; /* NULL for the default */
};

extern __thread struct thread {
    uint64_t id;
    bool per_thread; /* the call in progress is a _ptsz or _ptds twin */
    bool calls_back; /* this is the thread that runs host functions */
    CUstreamCaptureMode capture_mode;
} this_thread;

extern pthread_mutex_t driver_lock;

/* Takes the lock, once the process is not locked for a checkpoint. Fails before cuInit, in a
 * process forked after it, and in a host function. */
CUresult driver_enter(bool per_thread);

/* Drops the lock and returns `result`. */
CUresult driver_leave(CUresult result);

/* Starts a detached thread that takes no signals. */
CUresult driver_start_thread(void *(*body)(void *), void *argument);

/* These need no lock, as devices are fixed by cuInit. */
CUresult driver_device(CUdevice ordinal, struct device **ret);
CUresult driver_device_with_minor(int minor, struct device **ret);

/* A context that lives and has not faulted. NULL means the calling thread's. */
CUresult context_find(CUcontext handle, struct context **ret);

/* Waits for the work of every context. */
void contexts_drain(void);

CUresult context_fault(struct context *context);

/* A limit above its default takes memory from the card, though no allocation shows it. */
CUresult context_set_limit(struct context *context, CUlimit limit, size_t value);

static inline uint64_t device_bit(const struct device *device)
{
    return UINT64_C(1) << device->ordinal;
}

static inline bool device_is_vgpu(const struct device *device)
{
    return device->seat.file.page->faults.vgpu;
}

static inline int64_t device_resident_threads(const struct device *device)
{
    return (int64_t)card_multiprocessors(device->seat.card) * MAX_MULTIPROCESSOR_THREADS;
}

static inline size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* Stores a value through an output that the caller may have left out. */
#define STORE(output, value) ((output) ? (void)(*(output) = (value)) : (void)0)

/* The same for an output that is required. */
#define ANSWER(output, value) \
    ((CUresult)((output) ? (*(output) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE))

/* These evaluate a CUresult expression under the lock. */
#define LOCKED_AS(per_thread, expression)                             \
    ({                                                                \
        CUresult entered = driver_enter(per_thread);                  \
        entered == CUDA_SUCCESS ? driver_leave(expression) : entered; \
    })
#define LOCKED(expression) LOCKED_AS(false, expression)

/* Evaluates the expression with `name` set by `find(handle, &name)`, or gives that call's error. */
#define WITH(name, find, handle, expression)                        \
    ({                                                              \
        struct name *name;                                          \
        CUresult name##_found = find(handle, &name);                \
        name##_found == CUDA_SUCCESS ? (expression) : name##_found; \
    })

#define IN_CONTEXT(expression) LOCKED(WITH(context, context_find, NULL, expression))

/* Calls `function` with the device as its first argument. */
#define ON_DEVICE(ordinal, function, ...) \
    LOCKED(WITH(device, driver_device, ordinal, function(device, ##__VA_ARGS__)))

/* Defines a call, and its twin for which stream 0 is the calling thread's own. */
#define TWINS(name, suffix, parameters, expression) \
    CUresult name parameters                        \
    {                                               \
        return LOCKED_AS(false, expression);        \
    }                                               \
    CUresult name##suffix parameters                \
    {                                               \
        return LOCKED_AS(true, expression);         \
    }                                               \
    extern __typeof__(name) name##suffix
