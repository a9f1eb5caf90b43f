#include "cuda/sim/timeline.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* After so long a silence, we ask whether the turn's holder lives; or take it for stopped. */
#define SUSPECT_NS 2000000
#define STOPPED_NS 250000000

/* The next channel in rotation that has had work since `by_ns`, or 0. */
static uint32_t next_ready(const struct sim_page *page, uint32_t after, int64_t by_ns)
{
    uint32_t count = (uint32_t)sim_min((uint32_t)page->channels_seen, SIM_MAX_CHANNELS);
    for (uint32_t step = 0; step + 1 < count; step++) {
        uint32_t index = (after + step) % count;
        int64_t ready_ns = page->channels[index].ready_ns;
        if (ready_ns != 0 && ready_ns <= by_ns)
            return index + 1;
    }
    return 0;
}

static void pass_turn(struct sim_page *page, uint32_t from, uint32_t to)
{
    page->timeline.heard_ns = sim_now_ns();
    page->timeline.slice_ends_ns = 0;
    atomic_compare_exchange_strong(&page->timeline.turn, &from, to);

    /* One that became ready after `to` was chosen may be asleep already. */
    if (from != 0 && (to != 0 || next_ready(page, from, INT64_MAX) != 0))
        syscall(SYS_futex, &page->timeline.turn, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* A holder that was only stopped says that it is ready again when it wakes. */
static bool forfeits(const struct sim_seat *seat, uint32_t holder)
{
    struct sim_page *page = seat->file.page;
    if (holder == 0 || holder > SIM_MAX_CHANNELS)
        return true;

    struct sim_channel *channel = &page->channels[holder - 1];
    int64_t silent_ns =
        sim_now_ns() - sim_max(page->timeline.heard_ns, page->timeline.booked_until_ns);
    if (silent_ns < SUSPECT_NS)
        return false;
    if (silent_ns < STOPPED_NS && channel->ready_ns != 0 &&
        sim_tenant_lives(&seat->file, channel->owner - 1, NULL))
        return false;
    channel->ready_ns = 0;
    return true;
}

int64_t timeline_claim(const struct sim_seat *seat, uint32_t channel, int64_t ready_ns)
{
    struct sim_page *page = seat->file.page;
    struct sim_timeline *timeline = &page->timeline;
    page->channels[channel - 1].ready_ns = ready_ns;

    uint32_t holder = timeline->turn;
    if (holder != channel && forfeits(seat, holder))
        pass_turn(page, holder, channel);
    if (timeline->turn != channel)
        return 0;

    int64_t start_ns = sim_max(timeline->booked_until_ns, ready_ns);
    int64_t slice_ends_ns = timeline->slice_ends_ns;
    bool ran_dry = ready_ns > timeline->booked_until_ns;
    if (slice_ends_ns != 0 && (start_ns >= slice_ends_ns || ran_dry)) {
        uint32_t rival = next_ready(page, channel, start_ns);
        if (rival != 0) {
            pass_turn(page, channel, rival);
            return 0;
        }
    }
    uint32_t last = atomic_exchange(&timeline->last, channel);
    if (last != channel && last != 0) {
        timeline->switches++;
        start_ns += TIMELINE_SWITCH_NS;
    }
    if (start_ns >= slice_ends_ns)
        timeline->slice_ends_ns = start_ns + TIMELINE_SLICE_NS;
    return start_ns;
}

int64_t timeline_book(const struct sim_seat *seat, int64_t start_ns, int64_t length_ns)
{
    struct sim_timeline *timeline = &seat->file.page->timeline;
    length_ns = sim_min(length_ns, sim_max(timeline->slice_ends_ns - start_ns, 0));
    timeline->booked_until_ns = sim_max(timeline->booked_until_ns, start_ns + length_ns);
    timeline->heard_ns = sim_now_ns();
    sim_usage_add(&timeline->usage, start_ns, length_ns);
    sim_usage_add(&seat->tenant->usage, start_ns, length_ns);
    return length_ns;
}

void timeline_leave(const struct sim_seat *seat, uint32_t channel)
{
    struct sim_page *page = seat->file.page;
    page->channels[channel - 1].ready_ns = 0;
    if (page->timeline.turn == channel)
        pass_turn(page, channel, next_ready(page, channel, INT64_MAX));
}

void timeline_await_turn(const struct sim_seat *seat, uint32_t channel)
{
    struct sim_timeline *timeline = &seat->file.page->timeline;
    uint32_t holder = timeline->turn;
    struct timespec patience = sim_timespec(2 * SUSPECT_NS);
    if (holder != 0 && holder != channel)
        syscall(SYS_futex, &timeline->turn, FUTEX_WAIT, holder, &patience, NULL, 0);
}
