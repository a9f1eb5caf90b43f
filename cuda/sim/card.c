#include "cuda/sim/card.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Unlike F_GETLK, this sees the caller's own locks. The headers of glibc 2.17 lack it. */
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#endif

/* The entry past the last is never written. Its lock is held while memory is taken. */
#define ALLOCATOR SIM_MAX_TENANTS

static struct flock entry_lock(int index, short type)
{
    const off_t size = sizeof(struct sim_tenant);
    return (struct flock){.l_type = type, .l_start = index * size, .l_len = size};
}

static bool set_lock(int fd, int command, int index, short type)
{
    struct flock lock = entry_lock(index, type);
    while (fcntl(fd, command, &lock) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

void sim_card_census(const struct sim_card *card, int fd, struct sim_census *ret)
{
    ret->free_bytes = card->memory_bytes - card->reserved_bytes;
    ret->count = 0;

    struct sim_tenant tenant;
    for (int i = 0; i < SIM_MAX_TENANTS; i++) {
        struct flock lock = entry_lock(i, F_WRLCK);
        if (pread(fd, &tenant, sizeof tenant, lock.l_start) != (ssize_t)sizeof tenant)
            break;
        if (tenant.bytes <= 0 || fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
            continue;
        ret->processes[ret->count++] = (struct sim_process){lock.l_pid, tenant.bytes};
        ret->free_bytes -= tenant.bytes < ret->free_bytes ? tenant.bytes : ret->free_bytes;
    }
}

bool sim_seat_open(struct sim_seat *seat, const struct sim_card *card)
{
    *seat = (struct sim_seat){.card = card, .fd = sim_node_open_card(card, O_RDWR), .index = -1};
    return seat->fd >= 0;
}

static bool record(struct sim_seat *seat, int64_t bytes)
{
    struct sim_tenant tenant = {.bytes = bytes};
    off_t offset = entry_lock(seat->index, F_WRLCK).l_start;
    if (pwrite(seat->fd, &tenant, sizeof tenant, offset) != (ssize_t)sizeof tenant)
        return false;
    seat->bytes = bytes;
    return true;
}

static bool sit_down(struct sim_seat *seat)
{
    for (int i = 0; i < SIM_MAX_TENANTS; i++) {
        if (set_lock(seat->fd, F_SETLK, i, F_WRLCK)) {
            seat->index = i;
            return record(seat, 0);
        }
    }
    return false;
}

static bool has_room(const struct sim_seat *seat, int64_t bytes)
{
    struct sim_census census;
    sim_card_census(seat->card, seat->fd, &census);
    return bytes <= census.free_bytes;
}

bool sim_seat_take(struct sim_seat *seat, int64_t bytes)
{
    if (!set_lock(seat->fd, F_SETLKW, ALLOCATOR, F_WRLCK))
        return false;
    bool taken = (seat->index >= 0 || sit_down(seat)) && has_room(seat, bytes) &&
                 record(seat, seat->bytes + bytes);
    set_lock(seat->fd, F_SETLK, ALLOCATOR, F_UNLCK);
    return taken;
}

void sim_seat_give_back(struct sim_seat *seat, int64_t bytes)
{
    record(seat, seat->bytes - bytes);
}
