#include "cuda/sim/card.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool set_allocator_lock(const struct sim_seat *seat, short type)
{
    struct flock lock = {.l_type = type, .l_len = 1};
    while (fcntl(seat->file.fd, F_SETLKW, &lock) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool sim_seat_open(struct sim_seat *seat, const struct sim_card *card)
{
    *seat = (struct sim_seat){.card = card};
    return sim_card_open(sim_node_root(), card->minor, O_RDWR, &seat->file);
}

static int tenant_count(const struct sim_page *page)
{
    return (int)sim_min(page->tenants_seen, SIM_MAX_TENANTS);
}

static void vacate_the_dead(const struct sim_seat *seat)
{
    struct sim_page *page = seat->file.page;
    for (int i = 0; i < tenant_count(page); i++) {
        if (page->tenants[i].bytes == 0 || sim_tenant_lives(&seat->file, i, NULL))
            continue;
        for (int channel = 0; channel < SIM_MAX_CHANNELS; channel++) {
            if (page->channels[channel].owner == i + 1) {
                page->channels[channel].ready_ns = 0;
                page->channels[channel].owner = 0;
            }
        }
        page->tenants[i].bytes = 0;
    }
}

/* Entries are used in rotation, so that the record of an ended process lasts. */
static bool sit_down(struct sim_seat *seat)
{
    struct sim_page *page = seat->file.page;
    vacate_the_dead(seat);
    for (int tries = 0; tries < SIM_MAX_TENANTS; tries++) {
        int index = (int)((uint32_t)page->tenants_seen++ % SIM_MAX_TENANTS);
        struct flock lock = sim_tenant_lock(index);
        if (page->tenants[index].bytes == 0 && fcntl(seat->file.fd, F_SETLK, &lock) == 0) {
            seat->tenant = memset(&page->tenants[index], 0, sizeof *seat->tenant);
            seat->tenant->pid = getpid();
            return true;
        }
    }
    return false;
}

static int64_t unclaimed_bytes(const struct sim_page *page)
{
    int64_t bytes = page->usable_bytes - page->faults.outsider_bytes;
    for (int i = 0; i < tenant_count(page); i++)
        bytes -= page->tenants[i].bytes;
    return sim_max(bytes, 0);
}

static bool has_room(const struct sim_seat *seat, int64_t bytes)
{
    if (bytes > unclaimed_bytes(seat->file.page))
        vacate_the_dead(seat);
    return bytes >= 0 && bytes <= unclaimed_bytes(seat->file.page);
}

bool sim_seat_take(struct sim_seat *seat, int64_t bytes)
{
    if (!set_allocator_lock(seat, F_WRLCK))
        return false;
    bool taken = (seat->tenant || sit_down(seat)) && has_room(seat, bytes);
    if (taken)
        seat->tenant->bytes += bytes;
    set_allocator_lock(seat, F_UNLCK);
    return taken;
}

void sim_seat_give_back(struct sim_seat *seat, int64_t bytes)
{
    if (bytes > 0)
        seat->tenant->bytes -= bytes;
}

int64_t sim_seat_free_bytes(struct sim_seat *seat)
{
    if (set_allocator_lock(seat, F_WRLCK)) {
        vacate_the_dead(seat);
        set_allocator_lock(seat, F_UNLCK);
    }
    return unclaimed_bytes(seat->file.page);
}

uint32_t sim_seat_open_channel(struct sim_seat *seat)
{
    struct sim_page *page = seat->file.page;
    if (!set_allocator_lock(seat, F_WRLCK))
        return 0;
    int index = 0;
    while (index < SIM_MAX_CHANNELS && page->channels[index].owner != 0)
        index++;
    if (index < SIM_MAX_CHANNELS) {
        page->channels_seen = (int32_t)sim_max(page->channels_seen, index + 1);
        page->channels[index].owner = (int32_t)(seat->tenant - page->tenants) + 1;
        seat->tenant->contexts++;
    }
    set_allocator_lock(seat, F_UNLCK);
    return index < SIM_MAX_CHANNELS ? (uint32_t)index + 1 : 0;
}

void sim_seat_close_channel(struct sim_seat *seat, uint32_t channel)
{
    seat->file.page->channels[channel - 1].owner = 0;
    seat->tenant->contexts--;
}
