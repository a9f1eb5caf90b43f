/*
 * The file in which a claim's processes account for what they hold of one card.
 *
 * Each process owns a slot, and holds a write lock on the byte of the file whose offset is the
 * slot's number. The kernel drops that lock when the process ends, however it ends, so an unlocked
 * slot counts for nothing. Process IDs would not do: a claim spans PID namespaces.
 *
 * Tenants can write all of this, so no reader trusts a value. It grows as the limits page does.
 */
#pragma once

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#include "lib/slice/limits_page.h"

/* Linux has had these since 3.15, but the headers of glibc 2.17 are older. */
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

#define SLICE_LEDGER_SUFFIX ".ledger.v1"                /* after the card's UUID */
#define SLICE_LEDGER_MAGIC UINT64_C(0x52454744454c5047) /* "GPLEDGER" */
#define SLICE_LEDGER_VERSION 1
#define SLICE_LEDGER_SLOTS 1024
#define SLICE_LEDGER_FILE_SIZE (INT64_C(128) * 1024) /* what follows the struct is reserved */

struct slice_ledger_page {
    uint64_t magic;
    uint64_t version;
    _Atomic uint64_t admissions; /* advanced by each charge, to order those that race */
    _Atomic uint64_t slots_used; /* no slot at or above this has ever had an owner */
    uint64_t reserved[12];
    _Atomic int64_t bytes[SLICE_LEDGER_SLOTS];
};

_Static_assert(sizeof(struct slice_ledger_page) == 8320, "the layout is a promise");

/* What the live processes of a claim hold of one card. */
struct slice_usage {
    int64_t memory_bytes;
    int64_t processes; /* those that hold any */
};

static inline bool slice_ledger_valid(const struct slice_ledger_page *page)
{
    return page->magic == SLICE_LEDGER_MAGIC && page->version == SLICE_LEDGER_VERSION;
}

static inline int slice_ledger_slots_used(const struct slice_ledger_page *page)
{
    uint64_t used = page->slots_used;
    return used < SLICE_LEDGER_SLOTS ? (int)used : SLICE_LEDGER_SLOTS;
}

/* A slot's bytes, clamped so that the sum over all slots cannot overflow. */
static inline int64_t slice_ledger_bytes(const struct slice_ledger_page *page, int slot)
{
    const int64_t most = SLICE_MAX_MIB * SLICE_MIB;
    int64_t bytes = page->bytes[slot];
    return bytes < 0 ? 0 : bytes > most ? most : bytes;
}

static inline struct flock slice_ledger_lock(int slot, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
}

/*
 * Measures the ledger open at `fd`, through which no slot is held. It maps nothing, so a file that
 * shrinks meanwhile raises no SIGBUS. False if the file is not a ledger.
 */
static inline bool slice_ledger_measure(int fd, struct slice_usage *ret)
{
    struct slice_ledger_page page;
    if (pread(fd, &page, sizeof page, 0) != (ssize_t)sizeof page || !slice_ledger_valid(&page))
        return false;

    struct slice_usage usage = {0};
    for (int slot = 0; slot < slice_ledger_slots_used(&page); slot++) {
        int64_t bytes = slice_ledger_bytes(&page, slot);
        struct flock lock = slice_ledger_lock(slot, F_RDLCK);
        if (bytes == 0 || (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK))
            continue;
        usage.memory_bytes += bytes;
        usage.processes++;
    }
    *ret = usage;
    return true;
}
