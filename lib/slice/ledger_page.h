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
#include <sys/stat.h>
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
#define SLICE_LEDGER_FILE_SIZE (INT64_C(128) * 1024) /* what is not described is reserved */
#define SLICE_LEDGER_OWNERS_OFFSET (INT64_C(16) * 1024)
#define SLICE_LEDGER_PLACES_OFFSET (INT64_C(80) * 1024)

struct slice_ledger_page {
    uint64_t magic;
    uint64_t version;
    _Atomic uint64_t admissions; /* advanced by each charge, to order those that race */
    _Atomic uint64_t slots_used; /* no slot at or above this has ever had an owner */
    /* With no arbiter, on CLOCK_MONOTONIC: when the claim is next under its compute ceiling, and
     * up to when its use has been charged. */
    _Atomic int64_t pace_due_ns, pace_paid_ns;
    _Atomic uint64_t asks; /* for room: see room_page.h */
    uint64_t reserved[9];
    _Atomic int64_t bytes[SLICE_LEDGER_SLOTS]; /* all that counts against the limit */
};

_Static_assert(sizeof(struct slice_ledger_page) == 8320, "the layout is a promise");

/* Who has a slot, by its own account, for display only. One for each slot, from the offset on. */
struct slice_ledger_owner {
    int64_t pid;
    uint64_t pid_namespace; /* in which the ID holds */
    char name[48];
};

_Static_assert(sizeof(struct slice_ledger_owner) == 64, "the layout is a promise");

/* How far a process has followed an order to leave its cards. */
enum slice_stage {
    SLICE_STAGE_UNKNOWN, /* its limiter keeps no place: all its bytes are on the card */
    SLICE_STAGE_RUNNING,
    SLICE_STAGE_HELD,
    SLICE_STAGE_LEFT,
};

/* Why a claim cannot be suspended or, from NOT_RESTORED on, cannot stay at all. */
enum slice_fault {
    SLICE_FAULT_NONE,
    SLICE_FAULT_MANAGED, /* or host memory from cuMemCreate */
    SLICE_FAULT_SHARED,
    SLICE_FAULT_NO_CHECKPOINT,
    SLICE_FAULT_CONTAINER_RAM,
    SLICE_FAULT_NODE_RAM,
    SLICE_FAULT_HOST_BUDGET,
    SLICE_FAULT_NOT_SAVED,
    SLICE_FAULT_NOT_RESTORED,
    SLICE_FAULT_OVERDUE,
};

/* Parts of a slot's bytes. */
enum slice_part {
    SLICE_RESIDENT, /* on the card */
    SLICE_SPILLED,  /* in host RAM */
    SLICE_FIXED,    /* of a claim that spills: what cannot move */
    SLICE_WAITING,  /* cannot move, and waits for room on the card */
    SLICE_PARTS,
};

/*
 * Where a slot's bytes are. One for each slot, from the offset on. An older limiter leaves there
 * what the slot's last owner wrote, so a place counts only while it has a lock of its own.
 */
struct slice_ledger_place {
    _Atomic int64_t bytes[SLICE_PARTS];
    _Atomic uint32_t stage, fault;
    uint64_t reserved;
};

_Static_assert(sizeof(struct slice_ledger_place) == 48, "the layout is a promise");

/* What the live processes of a claim hold of one card. */
struct slice_usage {
    int64_t memory_bytes; /* wherever it is */
    int64_t resident_bytes, spilled_bytes, fixed_bytes;
    int64_t processes;      /* those that hold any */
    int64_t held, left;     /* those of them that have reached each stage */
    enum slice_fault fault; /* of any of them */
    uint64_t asks;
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

/* So that a sum over all slots cannot overflow. */
static inline int64_t slice_ledger_clamp(int64_t bytes)
{
    const int64_t most = SLICE_MAX_MIB * SLICE_MIB;
    return bytes < 0 ? 0 : bytes > most ? most : bytes;
}

static inline struct flock slice_ledger_lock(int slot, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
}

static inline struct flock slice_ledger_place_lock(int slot, short type)
{
    return slice_ledger_lock(SLICE_LEDGER_SLOTS + slot, type);
}

static inline bool slice_ledger_is_unlocked(int fd, struct flock probe)
{
    return fcntl(fd, F_OFD_GETLK, &probe) == 0 && probe.l_type == F_UNLCK;
}

static inline off_t slice_ledger_owner_offset(int slot)
{
    return SLICE_LEDGER_OWNERS_OFFSET + slot * (off_t)sizeof(struct slice_ledger_owner);
}

/* The caller's, or 0 if /proc does not tell. */
static inline uint64_t slice_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

/*
 * These read the ledger open at `fd`, through which no slot is held. They map nothing, so a file
 * that shrinks meanwhile raises no SIGBUS. False if the file is not a ledger.
 */
static inline bool slice_ledger_copy(int fd, struct slice_ledger_page *ret)
{
    return pread(fd, ret, sizeof *ret, 0) == (ssize_t)sizeof *ret && slice_ledger_valid(ret);
}

/* A slot's bytes, if its owner lives. */
static inline int64_t slice_ledger_live_bytes(int fd, const struct slice_ledger_page *page,
                                              int slot)
{
    int64_t bytes = slice_ledger_clamp(page->bytes[slot]);
    return bytes == 0 || slice_ledger_is_unlocked(fd, slice_ledger_lock(slot, F_RDLCK)) ? 0 : bytes;
}

/* Adds a live slot that has `bytes`. */
static inline void slice_ledger_add_slot(int fd, int slot, int64_t bytes, struct slice_usage *usage)
{
    struct slice_ledger_place place;
    off_t offset = SLICE_LEDGER_PLACES_OFFSET + slot * (off_t)sizeof place;
    if (pread(fd, &place, sizeof place, offset) != (ssize_t)sizeof place ||
        place.stage == SLICE_STAGE_UNKNOWN ||
        slice_ledger_is_unlocked(fd, slice_ledger_place_lock(slot, F_RDLCK)))
        place =
            (struct slice_ledger_place){.bytes = {[SLICE_RESIDENT] = bytes, [SLICE_FIXED] = bytes}};

    usage->memory_bytes += bytes;
    usage->resident_bytes += slice_ledger_clamp(place.bytes[SLICE_RESIDENT]);
    usage->spilled_bytes += slice_ledger_clamp(place.bytes[SLICE_SPILLED]);
    usage->fixed_bytes += slice_ledger_clamp(place.bytes[SLICE_FIXED]);
    usage->processes++;
    usage->held += place.stage >= SLICE_STAGE_HELD;
    usage->left += place.stage >= SLICE_STAGE_LEFT;
    if (place.fault != SLICE_FAULT_NONE && place.fault <= SLICE_FAULT_NOT_RESTORED)
        usage->fault = place.fault;
}

static inline bool slice_ledger_measure(int fd, struct slice_usage *ret)
{
    /* The asks are read first, so that the amounts are no older. */
    struct slice_usage usage = {0};
    struct slice_ledger_page page;
    if (pread(fd, &usage.asks, sizeof usage.asks, offsetof(struct slice_ledger_page, asks)) < 0)
        return false;
    atomic_thread_fence(memory_order_acquire);
    if (!slice_ledger_copy(fd, &page))
        return false;

    for (int slot = 0; slot < slice_ledger_slots_used(&page); slot++) {
        int64_t bytes = slice_ledger_live_bytes(fd, &page, slot);
        if (bytes > 0)
            slice_ledger_add_slot(fd, slot, bytes, &usage);
    }
    *ret = usage;
    return true;
}

static inline int64_t slice_mib(int64_t bytes)
{
    return (bytes + SLICE_MIB - 1) / SLICE_MIB;
}

/* Adds the memory that only the driver sees, which leaves the card only with a checkpoint. */
static inline void slice_usage_add_unseen(struct slice_usage *usage, int64_t mib)
{
    int64_t bytes = mib * SLICE_MIB;
    usage->memory_bytes += bytes;
    usage->fixed_bytes += bytes;
    if (usage->left > 0 && usage->left == usage->processes)
        usage->spilled_bytes += bytes;
    else
        usage->resident_bytes += bytes;
}

/* A live process that holds memory. */
struct slice_process {
    int pid;       /* 0 if it is in another PID namespace */
    char name[48]; /* printable ASCII */
    int64_t memory_bytes, resident_bytes, spilled_bytes;
    bool suspended;
    uint64_t pid_namespace;
};

struct slice_processes {
    int count;
    struct slice_process items[SLICE_LEDGER_SLOTS];
};

static inline bool slice_ledger_list(int fd, struct slice_processes *ret)
{
    struct slice_ledger_page page;
    if (!slice_ledger_copy(fd, &page))
        return false;

    uint64_t ours = slice_pid_namespace();
    ret->count = 0;
    for (int slot = 0; slot < slice_ledger_slots_used(&page); slot++) {
        struct slice_process process = {.memory_bytes = slice_ledger_live_bytes(fd, &page, slot)};
        struct slice_ledger_owner owner = {0};
        if (process.memory_bytes == 0)
            continue;
        if (pread(fd, &owner, sizeof owner, slice_ledger_owner_offset(slot)) > 0 &&
            owner.pid_namespace == ours && owner.pid > 0 && owner.pid <= INT32_MAX)
            process.pid = (int)owner.pid;
        for (size_t i = 0; i < sizeof process.name - 1 && owner.name[i]; i++)
            process.name[i] =
                (char)(owner.name[i] >= ' ' && owner.name[i] <= '~' ? owner.name[i] : '?');
        process.pid_namespace = owner.pid_namespace;

        struct slice_usage own = {0};
        slice_ledger_add_slot(fd, slot, process.memory_bytes, &own);
        process.resident_bytes = own.resident_bytes;
        process.spilled_bytes = own.spilled_bytes;
        process.suspended = own.left > 0;
        ret->items[ret->count++] = process;
    }
    return true;
}
