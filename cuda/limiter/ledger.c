#include "cuda/limiter/ledger.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "cuda/limiter/report.h"
#include "lib/slice/paths.h"

static int open_file(const char *uuid, int access)
{
    char path[sizeof SLICE_SHARED_DIR + SLICE_UUID_SIZE + sizeof SLICE_LEDGER_SUFFIX];
    snprintf(path, sizeof path, SLICE_SHARED_DIR "/%s" SLICE_LEDGER_SUFFIX, uuid);
    const char *found = SLICE_PATH(path);
    int fd = open(found, access | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        report("refusing to use the GPU: cannot open its ledger, %s: %m", found);
    return fd;
}

static void report_damage(const char *uuid)
{
    report("refusing to use the GPU: the ledger of %s in %s is damaged", uuid,
           SLICE_PATH(SLICE_SHARED_DIR));
}

static struct slice_ledger_page *map_page(int fd)
{
    struct slice_ledger_page *page;
    if (lseek(fd, 0, SEEK_END) < (off_t)sizeof *page)
        return NULL;
    page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return page == MAP_FAILED ? NULL : page;
}

static bool lock_slot(const struct ledger *ledger, int slot, short type)
{
    struct flock lock = slice_ledger_lock(slot, type);
    return fcntl(ledger->fd, F_OFD_SETLK, &lock) == 0;
}

static bool sign_slot(const struct ledger *ledger)
{
    struct slice_ledger_owner owner = {.pid = getpid(), .pid_namespace = slice_pid_namespace()};
    snprintf(owner.name, sizeof owner.name, "%s", program_invocation_short_name);
    return pwrite(ledger->fd, &owner, sizeof owner, slice_ledger_owner_offset(ledger->slot)) > 0;
}

static bool take_slot(struct ledger *ledger)
{
    for (int slot = 0; slot < SLICE_LEDGER_SLOTS; slot++) {
        if (!lock_slot(ledger, slot, F_WRLCK))
            continue;
        ledger->slot = slot;
        ledger->page->bytes[slot] = 0;
        uint64_t needed = (uint64_t)slot + 1;
        uint64_t used = ledger->page->slots_used;
        while (used < needed &&
               !atomic_compare_exchange_weak(&ledger->page->slots_used, &used, needed))
            continue;
        return sign_slot(ledger);
    }
    return false;
}

bool ledger_open(struct ledger *ledger, const char *uuid)
{
    int fd = open_file(uuid, O_RDWR);
    if (fd < 0)
        return false;

    *ledger = (struct ledger){.page = map_page(fd), .fd = fd};
    if (!ledger->page || !slice_ledger_valid(ledger->page))
        report_damage(uuid);
    else if (!take_slot(ledger))
        report("cannot lock any of the %d process slots in the ledger of %s: %m",
               SLICE_LEDGER_SLOTS, uuid);
    else
        return true;
    ledger_abandon(ledger);
    return false;
}

void ledger_abandon(struct ledger *ledger)
{
    /* The mapping keeps the lock alive just as the descriptor does. */
    if (ledger->page)
        munmap(ledger->page, sizeof *ledger->page);
    close(ledger->fd);
    *ledger = (struct ledger){.fd = -1};
}

static void publish(struct ledger *ledger, int64_t own_bytes)
{
    ledger->own_bytes = own_bytes;
    atomic_store_explicit(&ledger->page->bytes[ledger->slot], own_bytes, memory_order_release);
}

static int64_t sum(const struct ledger *ledger)
{
    int64_t total = ledger->own_bytes;
    int slots = slice_ledger_slots_used(ledger->page);
    for (int slot = 0; slot < slots; slot++)
        if (slot != ledger->slot)
            total += slice_ledger_bytes(ledger->page, slot);
    return total;
}

/* A read lock keeps a new owner out of the slot, yet does not look like one to another sweeper. */
static void sweep_the_dead(struct ledger *ledger)
{
    int slots = slice_ledger_slots_used(ledger->page);
    for (int slot = 0; slot < slots; slot++) {
        if (slot == ledger->slot || ledger->page->bytes[slot] == 0 ||
            !lock_slot(ledger, slot, F_RDLCK))
            continue;
        ledger->page->bytes[slot] = 0;
        lock_slot(ledger, slot, F_UNLCK);
    }
}

/*
 * A charge stands only if no other was admitted since the sum was taken. Nothing but our own slot
 * holds an amount, so there is no instruction at which our death leaves a wrong total behind.
 */
static bool try_charge(struct ledger *ledger, int64_t bytes, int64_t limit_bytes)
{
    for (;;) {
        uint64_t seen = ledger->page->admissions;
        if (sum(ledger) + bytes > limit_bytes)
            return false;
        publish(ledger, ledger->own_bytes + bytes);
        if (atomic_compare_exchange_strong(&ledger->page->admissions, &seen, seen + 1))
            return true;
        ledger_refund(ledger, bytes);
    }
}

bool ledger_charge(struct ledger *ledger, int64_t bytes, int64_t limit_bytes)
{
    if (try_charge(ledger, bytes, limit_bytes))
        return true;
    sweep_the_dead(ledger);
    return try_charge(ledger, bytes, limit_bytes);
}

void ledger_refund(struct ledger *ledger, int64_t bytes)
{
    publish(ledger, ledger->own_bytes - bytes);
}

int64_t ledger_used_bytes(struct ledger *ledger)
{
    sweep_the_dead(ledger);
    return sum(ledger);
}

bool ledger_peek(const char *uuid, int64_t *ret_used_bytes)
{
    int fd = open_file(uuid, O_RDONLY);
    if (fd < 0)
        return false;

    struct slice_usage usage;
    bool sound = slice_ledger_measure(fd, &usage);
    close(fd);
    if (sound)
        *ret_used_bytes = usage.memory_bytes;
    else
        report_damage(uuid);
    return sound;
}

bool ledger_list(const char *uuid, struct slice_processes *ret)
{
    int fd = open_file(uuid, O_RDONLY);
    if (fd < 0)
        return false;

    bool sound = slice_ledger_list(fd, ret);
    close(fd);
    if (!sound)
        report_damage(uuid);
    return sound;
}
