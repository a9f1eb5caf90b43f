/*
 * A card's time, shared in slices among the channels that have work.
 *
 * No process plays the card. The channel whose turn it is books time from where the last booking
 * ended, even if that is in the past. So a thread that the host runs late loses no GPU time, as
 * long as its work was queued.
 */
#pragma once

#include "cuda/sim/card.h"

#define TIMELINE_SLICE_NS 2000000
#define TIMELINE_SWITCH_NS 25000

/*
 * Says that the channel has had work since `ready_ns`. Returns when that work starts, or 0 if it is
 * another's turn. Call it once the channel's last booking has passed.
 */
int64_t timeline_claim(const struct sim_seat *seat, uint32_t channel, int64_t ready_ns);

/* Books as much as the slice has left, from the time that timeline_claim gave. Returns how much. */
int64_t timeline_book(const struct sim_seat *seat, int64_t start_ns, int64_t length_ns);

/* Says that the channel has no work. */
void timeline_leave(const struct sim_seat *seat, uint32_t channel);

/* Sleeps until it is worth claiming again. */
void timeline_await_turn(const struct sim_seat *seat, uint32_t channel);
