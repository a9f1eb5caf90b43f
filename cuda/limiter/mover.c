#include "cuda/limiter/mover.h"

#include <sys/param.h>
#include <sys/prctl.h>

#include "cuda/limiter/capture.h"
#include "cuda/limiter/charges.h"
#include "cuda/limiter/futex.h"
#include "cuda/limiter/loan.h"
#include "cuda/limiter/pause.h"
#include "cuda/limiter/report.h"
#include "cuda/limiter/suspension.h"
#include "cuda/limiter/thread.h"
#include "cuda/limiter/visits.h"

#define LOOK_NS (250 * MS)

/* A fetch stops the program, so the room must have lasted, and longer if it is small. */
#define FETCH_DELAY_NS (1000 * MS)
#define MOST_FETCH_DELAY_NS (64000 * MS)
#define FETCH_DELAY_PER_PATIENCE 16 /* so tries that fail cost a small share of its time */
#define SMALL_FETCH_BYTES (32 * SLICE_MIB)
#define SMALL_FETCH_DELAY_NS (4000 * MS)

#define PIN_TRIES 5

static _Atomic bool running;

/* The thread's own, for each card. */
static struct watch {
    int64_t spare_since_ns; /* 0 while there is nothing to fetch, or no room for it */
    int64_t delay_ns;       /* beyond the usual, after fetches that failed */
} watches[SLICE_MAX_CARDS];

static bool must_spill(struct card *card)
{
    return card_standing(card).excess_bytes > 0 && blocks_movable(card).resident;
}

/* How long the present room must last. 0 if nothing could be fetched into it. */
static int64_t fetch_delay_ns(struct card *card)
{
    int64_t least_bytes = blocks_movable(card).least_spilled_bytes;
    struct standing standing = card_standing(card);
    int64_t spilled_bytes = standing.used_bytes - standing.resident_bytes;

    if (least_bytes == 0 || standing.spare_bytes < least_bytes)
        return 0;
    return standing.spare_bytes >= MIN(SMALL_FETCH_BYTES, spilled_bytes) || standing.owed_bytes > 0
               ? FETCH_DELAY_NS
               : SMALL_FETCH_DELAY_NS;
}

static bool should_fetch(struct card *card)
{
    struct watch *watch = &watches[card_device(card)];
    int64_t now_ns = monotonic_ns(), delay_ns = fetch_delay_ns(card);

    watch->spare_since_ns = delay_ns ? watch->spare_since_ns ?: now_ns : 0;
    return watch->spare_since_ns && now_ns - watch->spare_since_ns >= delay_ns + watch->delay_ns;
}

static bool spill(struct card *card)
{
    CUresult result = CUDA_SUCCESS;
    while (result == CUDA_SUCCESS && card_standing(card).excess_bytes > 0) {
        result = blocks_spill(card);
        loan_ring();
    }
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_FOUND;
}

static bool fetch(struct card *card)
{
    CUresult result = CUDA_SUCCESS;
    while (result == CUDA_SUCCESS && loan_order() == SLICE_ORDER_RUN)
        result = blocks_fetch(card, card_standing(card).spare_bytes);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_FOUND;
}

/* A spill takes whole chunks, so it ends by fetching what it took too much. */
static void tend(struct card *card)
{
    struct watch *watch = &watches[card_device(card)];
    bool urgent = must_spill(card);
    if (!urgent && !should_fetch(card))
        return;

    bool paused =
        urgent ? pause_begin()
               : pause_begin_within(MAX(watch->delay_ns / FETCH_DELAY_PER_PATIENCE, LOOK_NS));
    bool moved =
        paused && pause_enter_context_of(card) == CUDA_SUCCESS && spill(card) && fetch(card);
    if (paused)
        pause_end();
    if (paused || !urgent)
        *watch = (struct watch){
            .delay_ns = moved ? 0 : MIN(2 * watch->delay_ns + FETCH_DELAY_NS, MOST_FETCH_DELAY_NS)};
    if (paused && !moved)
        sleep_ns(LOOK_NS);
}

static void *run(void *unused)
{
    prctl(PR_SET_NAME, "gpupool-mover");
    capture_relax();
    for (;;) {
        uint32_t word = loan_word();
        loan_is_attended();
        suspension_follow_order();
        for (struct card *card = NULL; (card = cards_next(card));)
            if (card_spills(card))
                tend(card);
        loan_sleep(word, LOOK_NS);
    }
    return unused;
}

bool mover_is_started(void)
{
    return running;
}

bool mover_start(void)
{
    visits_start_counting();
    if (running || thread_start_once(&running, run, NULL))
        return true;
    report("refusing to use the GPU: cannot start the thread that moves its memory");
    return false;
}

static CUresult fetch_pinned(struct card *card, struct block *block, int64_t *charged_bytes)
{
    for (int tries = 1; !pause_begin(); tries++)
        if (tries == PIN_TRIES)
            return CUDA_ERROR_NOT_READY;

    CUresult result = pause_enter_context_of(card);
    if (result == CUDA_SUCCESS)
        result = block_fetch_pinned(block, charged_bytes);
    pause_end();
    return result;
}

CUresult mover_pin(struct block *block)
{
    struct card *card;
    int64_t bytes = 0;
    CUresult result = card_find(block_properties(block)->location.id, &card);
    if (result == CUDA_SUCCESS)
        result = block_pin(block, &bytes);
    if (result != CUDA_SUCCESS || bytes == 0)
        return result;

    card_await_room(card, bytes);
    result = fetch_pinned(card, block, &bytes);
    card_add(card, SLICE_RESIDENT, -bytes);
    return result;
}
