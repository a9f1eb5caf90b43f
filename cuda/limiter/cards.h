/* The cards that this process uses, each with its limits and its ledger. Thread-safe. */
#pragma once

#include "cuda/cuda_abi.h"
#include "cuda/limiter/allowance.h"
#include "cuda/limiter/ledger.h"

/* Lasts as long as the process. */
struct card;

struct card_view {
    const char *uuid;
    int64_t total_bytes; /* 0 if the card is not the claim's */
    int64_t free_bytes;
};

/*
 * True in a process forked from one that used a card. The driver does not work there, and any of
 * our locks may be held by a thread that is gone, so ask before taking one.
 */
bool cards_inherited(void);

/* Knows the device by its UUID, since CUDA_VISIBLE_DEVICES can renumber devices. */
CUresult card_find(CUdevice device, struct card **ret);
CUdevice card_device(const struct card *card);

/* How many threads it can run at once. Each context keeps a stack for every one. */
int64_t card_resident_threads(const struct card *card);

/* The card after `card`, or the first after NULL, of those whose ledger is open. */
struct card *cards_next(const struct card *card);

struct books {
    struct allowance allowance;
    struct ledger ledger; /* not open if the card is not the claim's */
    bool sound;           /* both could be read */
    uint64_t traits;      /* as they were when the ledger was opened */
};

/*
 * Locks the books of all cards, and brings this card's up to date. Call the driver, or wait, only
 * after card_close_books.
 */
struct books *card_open_books(struct card *card);
void card_close_books(void);

/* Whether its memory above the request may live in host RAM. */
bool card_spills(struct card *card);

CUresult card_view(struct card *card, struct card_view *ret);

/* Held while the card's primary context starts or ends. Recursive, as tools may call back. */
void card_lock_primary(struct card *card);
void card_unlock_primary(struct card *card);
