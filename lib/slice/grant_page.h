/*
 * How a claim's processes and the arbiter agree on who may use one card.
 *
 * The arbiter writes the grant, in the directory that tenants can only read. Tenants answer with
 * read locks on that same file, and then ring the bell, a FIFO beside it. So the arbiter parses
 * nothing that a tenant wrote, and the kernel withdraws the word of a process that dies.
 *
 * The page grows as the limits page does.
 */
#pragma once

#include <stdio.h>

#include "lib/slice/ledger_page.h"
#include "lib/slice/paths.h"

#define SLICE_GRANT_SUFFIX ".grant.v1" /* after the card's UUID */
#define SLICE_BELL_SUFFIX ".bell.v1"
#define SLICE_GRANT_MAGIC UINT64_C(0x53544e4152475047) /* "GPGRANTS" */
#define SLICE_GRANT_VERSION 1

/* While a claim waits or works, the arbiter beats this often. A long silence means it is away. */
#define SLICE_BEAT_NS INT64_C(100000000)
#define SLICE_SILENCE_NS (5 * SLICE_BEAT_NS)

enum slice_gate {
    SLICE_GATE_UNATTENDED, /* there is no arbiter: keep to your own ceiling */
    SLICE_GATE_FREE,       /* work is not gated */
    SLICE_GATE_CLOSED,     /* start nothing, and say when your work has drained */
    SLICE_GATE_OPEN,       /* the claim holds the lease */
    SLICE_GATE_AJAR,       /* a drain is stuck: start one piece of work at a time */
};

#define SLICE_GATE_BITS 4
#define SLICE_TURNS (UINT32_C(1) << (32 - SLICE_GATE_BITS))

struct slice_grant_page {
    uint64_t magic;
    uint64_t version;
    _Atomic uint32_t word; /* a futex: the gate, and above it the turn, which counts openings */
    _Atomic uint32_t beat;
    _Atomic int64_t flight_ns;     /* how much work a process may have in flight */
    _Atomic int64_t used_permille; /* of the last second, for which the claim held the card */
    uint64_t reserved[27];
};

_Static_assert(sizeof(struct slice_grant_page) == 256, "the layout is a promise");

static inline enum slice_gate slice_grant_gate(uint32_t word)
{
    return word & ((1U << SLICE_GATE_BITS) - 1);
}

static inline uint32_t slice_grant_turn(uint32_t word)
{
    return word >> SLICE_GATE_BITS;
}

static inline bool slice_grant_valid(const struct slice_grant_page *page)
{
    return page->magic == SLICE_GRANT_MAGIC && page->version == SLICE_GRANT_VERSION;
}

/* A process locks the first byte while it waits, and a turn's byte while it has work from it. */
#define SLICE_WAITING_BYTE 0
#define SLICE_WORKING_BYTE(turn) (1 + (off_t)(turn))

static inline struct flock slice_grant_lock(short type, off_t first, off_t count)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = first, .l_len = count};
}

/* In a container: opens a card's grant or its bell. */
static inline int slice_grant_open(const char *uuid, const char *suffix, int access)
{
    char path[sizeof SLICE_LIMITS_DIR + SLICE_UUID_SIZE + sizeof SLICE_GRANT_SUFFIX];
    snprintf(path, sizeof path, SLICE_LIMITS_DIR "/%s%s", uuid, suffix);
    return open(SLICE_PATH(path), access | O_CLOEXEC | O_NONBLOCK);
}

/* In a container: the claim's use of a card, or -1 if it is not gated and so not measured. */
static inline int64_t slice_grant_used_permille(const char *uuid)
{
    int fd = slice_grant_open(uuid, SLICE_GRANT_SUFFIX, O_RDONLY);
    if (fd < 0)
        return -1;
    struct slice_grant_page page;
    bool sound = pread(fd, &page, sizeof page, 0) == (ssize_t)sizeof page &&
                 slice_grant_valid(&page) && slice_grant_gate(page.word) > SLICE_GATE_FREE;
    close(fd);
    return sound ? page.used_permille : -1;
}
