#include "cuda/limiter/accounts.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cuda/limiter/charges.h"
#include "cuda/limiter/holdings.h"
#include "cuda/limiter/report.h"
#include "lib/slice/limits_page.h"

/*
 * The driver has no call that tells a context's size. On an H100 it is 524 MiB, which is 2 KiB for
 * each thread that the card can run at once; half of that is their stacks.
 */
#define CONTEXT_BYTES_PER_THREAD 2048
#define LEAST_CONTEXT_BYTES (300 * SLICE_MIB)

struct account {
    struct account *next;
    struct account_ref ref;
    CUcontext context;
    bool primary;
    int attached;
    struct holdings holdings;
};

/* Taken before the cards' lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Newest first: a new context can take the handle of one whose account is about to close. */
static struct account *accounts;
static uint64_t last_id;

/* The link to the account, or the list's last, which is NULL. */
static struct account **link_to(struct account_ref ref)
{
    struct account **link = &accounts;
    while (*link && (*link)->ref.id != ref.id)
        link = &(*link)->next;
    return link;
}

static int64_t context_bytes(const struct card *card)
{
    return MAX(whole_blocks(card_resident_threads(card) * CONTEXT_BYTES_PER_THREAD),
               LEAST_CONTEXT_BYTES);
}

static void explain_no_room(struct card *card)
{
    const int64_t bytes = context_bytes(card);
    struct card_view view;
    if (card_view(card, &view) != CUDA_SUCCESS)
        return;
    if (view.total_bytes == 0)
        report("%s is not a card of this container's claim", view.uuid);
    else if (view.total_bytes < bytes)
        report("this claim's %" PRId64 " MiB are too small for a CUDA context, which takes %" PRId64
               " MiB: "
               "raise its memory limit",
               view.total_bytes / SLICE_MIB, bytes / SLICE_MIB);
    else if (view.free_bytes < bytes)
        report("no room for another CUDA context, which takes %" PRId64 " MiB: %" PRId64
               " of this claim's %" PRId64 " MiB are free on %s",
               bytes / SLICE_MIB, view.free_bytes / SLICE_MIB, view.total_bytes / SLICE_MIB,
               view.uuid);
}

CUresult account_open(struct card *card, bool primary, struct account_ref *ret)
{
    struct account *account = malloc(sizeof *account);
    if (!account)
        return CUDA_ERROR_OUT_OF_MEMORY;

    CUresult result = card_charge(card, context_bytes(card));
    if (result != CUDA_SUCCESS) {
        if (result == CUDA_ERROR_OUT_OF_MEMORY)
            explain_no_room(card);
        free(account);
        return result;
    }

    pthread_mutex_lock(&lock);
    *ret = (struct account_ref){++last_id, card};
    *account = (struct account){.next = accounts, .ref = *ret, .primary = primary};
    accounts = account;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

void account_set_context(struct account_ref ref, CUcontext context)
{
    pthread_mutex_lock(&lock);
    struct account *account = *link_to(ref);
    if (account)
        account->context = context;
    pthread_mutex_unlock(&lock);
}

void account_close(struct account_ref ref)
{
    pthread_mutex_lock(&lock);
    struct account **link = link_to(ref);
    struct account *account = *link;
    if (account)
        *link = account->next;
    pthread_mutex_unlock(&lock);
    if (!account)
        return;

    card_refund(ref.card, context_bytes(ref.card) + account->holdings.cost_bytes);
    holdings_done(&account->holdings);
    free(account);
}

int account_attach(struct account_ref ref, int change)
{
    pthread_mutex_lock(&lock);
    struct account *account = *link_to(ref);
    int before = account ? account->attached : 0;
    if (account && before + change >= 0)
        account->attached += change;
    pthread_mutex_unlock(&lock);
    return before;
}

static bool find(CUcontext context, const struct card *primary_of, struct account_ref *ret)
{
    bool found = false;
    pthread_mutex_lock(&lock);
    for (const struct account *account = accounts; account && !found; account = account->next) {
        found = context ? account->context == context
                        : account->primary && account->ref.card == primary_of;
        if (found)
            *ret = account->ref;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

bool account_find(CUcontext context, struct account_ref *ret)
{
    return !cards_inherited() && find(context, NULL, ret);
}

bool account_find_primary(struct card *card, struct account_ref *ret)
{
    return find(NULL, card, ret);
}

CUcontext account_next_context(struct account_ref *cursor)
{
    pthread_mutex_lock(&lock);
    const struct account *account = accounts;
    while (account && (!account->context || (cursor->id && account->ref.id >= cursor->id)))
        account = account->next;
    CUcontext context = account ? account->context : NULL;
    if (account)
        *cursor = account->ref;
    pthread_mutex_unlock(&lock);
    return context;
}

CUresult account_reserve(struct account_ref ref, int64_t bytes, struct reservation *ret)
{
    pthread_mutex_lock(&lock);
    const struct account *account = *link_to(ref);
    int64_t estimate = account ? holdings_estimate(&account->holdings, bytes) : 0;
    pthread_mutex_unlock(&lock);

    CUresult result = estimate > 0 ? card_charge(ref.card, estimate) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        *ret = (struct reservation){ref, estimate};
    return result;
}

/* Moves the allocation's cost from the reservation to the holdings, charging any that it lacks. */
static CUresult settle(struct holdings *holdings, struct reservation *reservation,
                       CUdeviceptr address, int64_t bytes)
{
    int64_t paid = holdings->cost_bytes + reservation->charged_bytes;
    if (!holdings_add(holdings, address, bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;

    CUresult result = CUDA_SUCCESS;
    if (holdings->cost_bytes > paid) {
        result = card_charge_taken(reservation->account.card, holdings->cost_bytes - paid);
        if (result == CUDA_SUCCESS)
            paid = holdings->cost_bytes;
        else
            holdings_remove(holdings, address);
    }
    reservation->charged_bytes = paid - holdings->cost_bytes;
    return result;
}

CUresult account_commit(struct reservation reservation, CUdeviceptr address, int64_t bytes)
{
    pthread_mutex_lock(&lock);
    struct account *account = *link_to(reservation.account);
    CUresult result = account ? settle(&account->holdings, &reservation, address, bytes)
                              : CUDA_ERROR_CONTEXT_IS_DESTROYED;
    pthread_mutex_unlock(&lock);
    account_release(reservation);
    return result;
}

void account_release(struct reservation reservation)
{
    card_refund(reservation.account.card, reservation.charged_bytes);
}

int64_t account_withdraw(CUdeviceptr address, struct reservation *ret)
{
    if (cards_inherited())
        return 0;

    int64_t bytes = 0;
    pthread_mutex_lock(&lock);
    for (struct account *account = accounts; account && bytes == 0; account = account->next) {
        int64_t cost_before = account->holdings.cost_bytes;
        bytes = holdings_remove(&account->holdings, address);
        if (bytes != 0)
            *ret = (struct reservation){account->ref, cost_before - account->holdings.cost_bytes};
    }
    pthread_mutex_unlock(&lock);
    return bytes;
}
