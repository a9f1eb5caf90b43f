#include "cuda/remote/server/errands.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/queue.h>

#include "cuda/remote/cuda_calls.h"
#include "cuda/remote/server/libraries.h"
#include "cuda/remote/server/session.h"
#include "cuda/remote/wire/pack.h"

struct ticket {
    uint64_t number;
    void *data;
    size_t bytes;
    sem_t answered;
    LIST_ENTRY(ticket) open;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ticket) tickets;
static uint64_t last_number;

static void summon(enum frame_op op, uint64_t errand, struct summons summons, const void *bulk)
{
    size_t bulk_bytes = bulk ? summons.bytes : 0;
    const struct {
        struct frame frame;
        struct summons summons;
    } head = {{op, (uint32_t)(sizeof summons + bulk_bytes), .subject = errand}, summons};

    session_send(&head.frame, sizeof head, bulk, bulk_bytes);
}

static void summon_and_wait(enum frame_op op, uint64_t errand, struct summons summons, void *data)
{
    struct ticket ticket = {.data = data, .bytes = summons.bytes};

    sem_init(&ticket.answered, false, 0);
    pthread_mutex_lock(&lock);
    summons.ticket = ticket.number = ++last_number;
    LIST_INSERT_HEAD(&tickets, &ticket, open);
    pthread_mutex_unlock(&lock);

    summon(op, errand, summons, NULL);
    while (sem_wait(&ticket.answered) < 0)
        continue;
}

void errands_deliver(uint64_t errand, uint64_t offset, const void *data, size_t bytes)
{
    summon(OP_DELIVER, errand, (struct summons){.offset = offset, .bytes = bytes}, data);
}

void errands_fetch(uint64_t errand, uint64_t offset, void *data, size_t bytes)
{
    summon_and_wait(OP_FETCH, errand, (struct summons){.offset = offset, .bytes = bytes}, data);
}

static void run_and_wait(uint64_t errand, CUresult status)
{
    summon_and_wait(OP_RUN, errand, (struct summons){.status = status}, NULL);
}

void errands_run_as_host_function(void *errand)
{
    run_and_wait((uintptr_t)errand, CUDA_SUCCESS);
}

/* An answer is empty if the program has freed the memory, and then there is no right result. */
void errands_take_answer(uint64_t number, size_t bytes)
{
    struct ticket *ticket;

    pthread_mutex_lock(&lock);
    LIST_FOREACH(ticket, &tickets, open)
    if (ticket->number == number)
        break;
    if (ticket)
        LIST_REMOVE(ticket, open);
    pthread_mutex_unlock(&lock);

    if (!ticket || bytes != pack_padded(ticket->bytes))
        session_end(ticket && bytes == 0 ? "a graph copies from host memory that has been freed"
                                         : "it answers what was not asked");
    session_read(ticket->data, ticket->bytes);
    session_read((char[8]){0}, bytes - ticket->bytes);
    sem_post(&ticket->answered);
}

static void run_as_callback(CUstream stream __attribute__((unused)), CUresult status, void *errand)
{
    run_and_wait((uintptr_t)errand, status);
}

CUresult serve_run(CUstream stream, uint64_t errand, int has_status)
{
    return has_status
               ? CUDA(cuStreamAddCallback, stream, run_as_callback, (void *)errand, 0)
               : CUDA(cuLaunchHostFunc, stream, errands_run_as_host_function, (void *)errand);
}
