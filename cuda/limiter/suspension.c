#include "cuda/limiter/suspension.h"

#include "cuda/limiter/charges.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/futex.h"
#include "cuda/limiter/loan.h"
#include "cuda/limiter/parking.h"
#include "cuda/limiter/pause.h"
#include "cuda/limiter/ram.h"
#include "cuda/limiter/report.h"
#include "cuda/limiter/ties.h"

#define FIRST_VERSION_WITH_CHECKPOINTS 12080
#define LOCK_TIMEOUT_MS 10000
#define LOOK_NS (1000 * MS)

static void tell(enum slice_stage stage, enum slice_fault fault)
{
    for (struct card *card = NULL; (card = cards_next(card));) {
        ledger_set_stage(&card_open_books(card)->ledger, stage, fault);
        card_close_books();
    }
    loan_ring();
}

/* Returns the order that ends the wait. */
static enum slice_order await_order(enum slice_order wanted)
{
    for (;;) {
        uint32_t word = loan_word();
        enum slice_order order = loan_order();
        if (order == wanted || order == SLICE_ORDER_RUN)
            return order;
        loan_sleep(word, LOOK_NS);
    }
}

/*
 * A checkpoint is this process's own memory, as is what it parks. The claim's other processes make
 * theirs at the same time, perhaps in this container, so all of it counts.
 */
static enum slice_fault check_ram(void)
{
    int64_t used_bytes = 0, new_bytes = 0;
    for (struct card *card = NULL; (card = cards_next(card));) {
        struct standing standing = card_standing(card);
        used_bytes += standing.used_bytes;
        new_bytes += standing.resident_bytes;
    }
    if (ram_left_in_groups("/proc/self/cgroup", "/sys/fs/cgroup") < used_bytes)
        return SLICE_FAULT_CONTAINER_RAM;
    return ram_node_has_room(new_bytes) ? SLICE_FAULT_NONE : SLICE_FAULT_NODE_RAM;
}

/* A checkpoint that fails may leave the process broken, so what would fail is not tried. */
static enum slice_fault find_obstacle(void)
{
    int version = 0;
    DRIVER(cuDriverGetVersion)(&version);
    if (version < FIRST_VERSION_WITH_CHECKPOINTS)
        return SLICE_FAULT_NO_CHECKPOINT;
    return ties_obstacle() ?: check_ram();
}

static enum slice_fault save(void)
{
    if (DRIVER(cuCheckpointProcessLock)(
            getpid(), &(CUcheckpointLockArgs){.timeoutMs = LOCK_TIMEOUT_MS}) != CUDA_SUCCESS)
        return SLICE_FAULT_NOT_SAVED;

    enum slice_fault fault = ties_obstacle();
    if (!fault && DRIVER(cuCheckpointProcessCheckpoint)(getpid(), &(CUcheckpointCheckpointArgs){0}))
        fault = SLICE_FAULT_NOT_SAVED;
    if (fault)
        DRIVER(cuCheckpointProcessUnlock)(getpid(), &(CUcheckpointUnlockArgs){0});
    return fault;
}

/* The process's calls block from now on, until its pod is evicted. */
__attribute__((noreturn)) static void give_up(void)
{
    tell(SLICE_STAGE_LEFT, SLICE_FAULT_NOT_RESTORED);
    for (;;)
        sleep_ns(FOREVER);
}

/* The driver gives a restore only one try. */
static void restore(void)
{
    CUresult result = DRIVER(cuCheckpointProcessRestore)(getpid(), &(CUcheckpointRestoreArgs){0});
    if (result == CUDA_SUCCESS)
        result = DRIVER(cuCheckpointProcessUnlock)(getpid(), &(CUcheckpointUnlockArgs){0});
    if (result == CUDA_SUCCESS)
        return;
    report("cannot resume: the driver fails with error %d", result);
    give_up();
}

/* False, with nothing taken, if the claim is suspended again meanwhile. */
static bool take_room_again(const int64_t *saved_bytes)
{
    struct card *card = NULL;
    while ((card = cards_next(card)) && card_await_return(card, saved_bytes[card_device(card)]))
        continue;
    for (struct card *taken = NULL; card && (taken = cards_next(taken)) != card;)
        card_add(taken, SLICE_RESIDENT, -saved_bytes[card_device(taken)]);
    return !card;
}

static void stay_away(void)
{
    int64_t saved_bytes[SLICE_MAX_CARDS] = {0};

    for (struct card *card = NULL; (card = cards_next(card));) {
        int64_t bytes = saved_bytes[card_device(card)] = card_standing(card).own_resident_bytes;
        card_add(card, SLICE_SPILLED, bytes);
        card_add(card, SLICE_RESIDENT, -bytes);
    }
    tell(SLICE_STAGE_LEFT, SLICE_FAULT_NONE);
    await_order(SLICE_ORDER_RUN);
    while (!take_room_again(saved_bytes))
        await_order(SLICE_ORDER_RUN);

    tell(SLICE_STAGE_RUNNING, SLICE_FAULT_NONE);
    restore();
    for (struct card *card = NULL; (card = cards_next(card));)
        card_add(card, SLICE_SPILLED, -saved_bytes[card_device(card)]);
}

static enum slice_fault leave(void)
{
    tell(SLICE_STAGE_HELD, SLICE_FAULT_NONE);
    if (await_order(SLICE_ORDER_LEAVE) != SLICE_ORDER_LEAVE)
        return SLICE_FAULT_NONE;

    enum slice_fault fault = parking_begin() ? save() : SLICE_FAULT_NOT_SAVED;
    if (!fault)
        stay_away();
    if (!parking_end()) {
        report("cannot resume: the driver does not take this process's memory back");
        give_up();
    }
    return fault;
}

void suspension_follow_order(void)
{
    while (loan_order() != SLICE_ORDER_RUN) {
        enum slice_fault fault = find_obstacle();
        if (!fault && pause_begin()) {
            fault = leave();
            pause_end();
        }
        tell(SLICE_STAGE_RUNNING, fault);
        if (fault) {
            await_order(SLICE_ORDER_RUN);
            tell(SLICE_STAGE_RUNNING, SLICE_FAULT_NONE);
        }
    }
}
