/*
 * This process's part in a card's ledger. No call waits for another process, so one that is killed
 * or stopped blocks nobody. The caller keeps its own threads apart. Failures are reported.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/slice/ledger_page.h"

struct ledger {
    struct slice_ledger_page *page; /* NULL unless open */
    int fd;
    int slot;
    int64_t own_bytes;
};

/* Opens a card's ledger and takes a slot, until the process ends or calls exec. */
bool ledger_open(struct ledger *ledger, const char *uuid);

/* For the child of a fork: lets go of the parent's slot, and leaves its charges as they are. */
void ledger_abandon(struct ledger *ledger);

/* Charges `bytes`, unless that would take the claim's live processes past `limit_bytes`. */
bool ledger_charge(struct ledger *ledger, int64_t bytes, int64_t limit_bytes);

void ledger_refund(struct ledger *ledger, int64_t bytes);

/* What the claim's live processes hold. */
int64_t ledger_used_bytes(struct ledger *ledger);

/* The same, for a caller that has no slot. Thread-safe. */
bool ledger_peek(const char *uuid, int64_t *ret_used_bytes);

/* Who those processes are. Thread-safe. */
bool ledger_list(const char *uuid, struct slice_processes *ret);
