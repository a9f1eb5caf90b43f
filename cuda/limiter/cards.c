#include "cuda/limiter/cards.h"

#include <pthread.h>

#include "cuda/limiter/allowance.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/ledger.h"
#include "cuda/uuid.h"

struct card {
    _Atomic bool known;
    struct allowance allowance;
    struct ledger ledger;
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
        if (cards[i].ledger.page)
            ledger_abandon(&cards[i].ledger);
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

static CUresult identify(struct card *card, CUdevice device)
{
    CUuuid uuid;
    CUresult result = DRIVER(cuDeviceGetUuid_v2)(&uuid, device);
    if (result != CUDA_SUCCESS)
        return result;
    if (!watch_forks())
        return CUDA_ERROR_OUT_OF_MEMORY;

    pthread_mutex_lock(&lock);
    if (!card->known) {
        uuid_format(uuid.bytes, card->allowance.card.uuid);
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

/* A card that is not the claim's has no ledger, and needs none. */
static bool catch_up(struct card *card)
{
    return allowance_refresh(&card->allowance) &&
           (card->ledger.page || allowance_total_bytes(&card->allowance) == 0 ||
            ledger_open(&card->ledger, card->allowance.card.uuid));
}

CUresult card_charge(struct card *card, int64_t bytes)
{
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    if (!catch_up(card))
        result = CUDA_ERROR_NOT_PERMITTED;
    else if (!card->ledger.page ||
             !ledger_charge(&card->ledger, bytes, allowance_ledger_bytes(&card->allowance)))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    pthread_mutex_unlock(&lock);
    return result;
}

void card_refund(struct card *card, int64_t bytes)
{
    if (bytes == 0)
        return;
    pthread_mutex_lock(&lock);
    ledger_refund(&card->ledger, bytes);
    pthread_mutex_unlock(&lock);
}

void card_adjust(struct card *card, int64_t bytes)
{
    if (bytes == 0)
        return;
    pthread_mutex_lock(&lock);
    catch_up(card);
    if (card->ledger.page)
        ledger_refund(&card->ledger, -bytes);
    pthread_mutex_unlock(&lock);
}

CUresult card_view(struct card *card, struct card_view *ret)
{
    pthread_mutex_lock(&lock);
    bool known = catch_up(card);
    if (known) {
        int64_t used_bytes = card->ledger.page ? ledger_used_bytes(&card->ledger) : 0;
        *ret = (struct card_view){
            .uuid = card->allowance.card.uuid,
            .total_bytes = allowance_total_bytes(&card->allowance),
            .free_bytes = allowance_free_bytes(&card->allowance, used_bytes),
        };
    }
    pthread_mutex_unlock(&lock);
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
