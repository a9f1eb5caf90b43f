#include "cuda/limiter/cards.h"

#include <pthread.h>

#include "cuda/limiter/driver.h"
#include "cuda/limiter/loan.h"
#include "cuda/uuid.h"

struct card {
    _Atomic bool known;
    _Atomic bool in_use; /* its ledger is open, so its traits are settled */
    int64_t resident_threads;
    struct books books;
    pthread_mutex_t primary_lock;
};

/* Never held over a call to the driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct card cards[SLICE_MAX_CARDS];
static bool inherited;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child that kept the ledgers open would keep its parent's charges alive. */
static void after_fork_in_child(void)
{
    inherited = true;
    for (int i = 0; i < SLICE_MAX_CARDS; i++)
        if (cards[i].books.ledger.page)
            ledger_abandon(&cards[i].books.ledger);
    pthread_mutex_unlock(&lock);
}

static bool watch_forks(void)
{
    static atomic_flag watching = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&watching) ||
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0)
        return true;
    atomic_flag_clear(&watching);
    return false;
}

bool cards_inherited(void)
{
    return inherited;
}

static int64_t attribute(CUdevice device, CUdevice_attribute which)
{
    int value = 0;
    DRIVER(cuDeviceGetAttribute)(&value, which, device);
    return value;
}

static CUresult identify(struct card *card, CUdevice device)
{
    CUuuid uuid;
    CUresult result = DRIVER(cuDeviceGetUuid_v2)(&uuid, device);
    if (result != CUDA_SUCCESS)
        return result;
    if (!watch_forks())
        return CUDA_ERROR_OUT_OF_MEMORY;

    int64_t threads = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                      attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    pthread_mutex_lock(&lock);
    if (!card->known) {
        card->resident_threads = threads;
        uuid_format(uuid.bytes, card->books.allowance.card.uuid);
        card->primary_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
        card->known = true;
    }
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult card_find(CUdevice device, struct card **ret)
{
    if (inherited)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (device < 0 || device >= SLICE_MAX_CARDS)
        return CUDA_ERROR_INVALID_DEVICE;

    struct card *card = &cards[device];
    CUresult result = card->known ? CUDA_SUCCESS : identify(card, device);
    if (result == CUDA_SUCCESS)
        *ret = card;
    return result;
}

CUdevice card_device(const struct card *card)
{
    return (CUdevice)(card - cards);
}

int64_t card_resident_threads(const struct card *card)
{
    return card->resident_threads;
}

struct card *cards_next(const struct card *card)
{
    for (int i = card ? card_device(card) + 1 : 0; i < SLICE_MAX_CARDS; i++)
        if (cards[i].in_use)
            return &cards[i];
    return NULL;
}

/* A card that is not the claim's has no ledger, and needs none. */
static bool catch_up(struct card *card)
{
    struct books *books = &card->books;
    if (!allowance_refresh(&books->allowance))
        return false;
    if (books->ledger.page || allowance_total_bytes(&books->allowance) == 0)
        return true;
    loan_open();
    books->traits = books->allowance.card.traits;
    card->in_use = ledger_open(&books->ledger, books->allowance.card.uuid);
    return card->in_use;
}

struct books *card_open_books(struct card *card)
{
    pthread_mutex_lock(&lock);
    card->books.sound = catch_up(card);
    return &card->books;
}

void card_close_books(void)
{
    pthread_mutex_unlock(&lock);
}

bool card_spills(struct card *card)
{
    if (!card->in_use) {
        card_open_books(card);
        card_close_books();
    }
    return card->in_use && (card->books.traits & SLICE_SPILLS);
}

CUresult card_view(struct card *card, struct card_view *ret)
{
    struct books *books = card_open_books(card);
    bool known = books->sound;
    int64_t used_bytes = 0;
    if (known && books->ledger.page) {
        ledger_sweep(&books->ledger);
        used_bytes = ledger_sum(&books->ledger, LEDGER_WHOLE);
    }
    if (known)
        *ret = (struct card_view){
            .uuid = books->allowance.card.uuid,
            .total_bytes = allowance_total_bytes(&books->allowance),
            .free_bytes = allowance_free_bytes(&books->allowance, used_bytes),
        };
    card_close_books();
    return known ? CUDA_SUCCESS : CUDA_ERROR_NOT_PERMITTED;
}

void card_lock_primary(struct card *card)
{
    pthread_mutex_lock(&card->primary_lock);
}

void card_unlock_primary(struct card *card)
{
    pthread_mutex_unlock(&card->primary_lock);
}
