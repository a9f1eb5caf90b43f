/*
 * The cards that this process uses, each with its limits and its ledger. Every route by which
 * memory is taken ends at card_charge. All of this is thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cuda/cuda_abi.h"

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

/* CUDA_ERROR_OUT_OF_MEMORY at the limit; CUDA_ERROR_NOT_PERMITTED if it cannot be known. */
CUresult card_charge(struct card *card, int64_t bytes);

void card_refund(struct card *card, int64_t bytes);

/* Records what the driver has already taken or given back, whatever the limit. */
void card_adjust(struct card *card, int64_t bytes);

CUresult card_view(struct card *card, struct card_view *ret);

/* Held while the card's primary context starts or ends. Recursive, as tools may call back. */
void card_lock_primary(struct card *card);
void card_unlock_primary(struct card *card);
