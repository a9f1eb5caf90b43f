/* A process's place on a card: the memory that it holds, and its contexts' channels. */
#pragma once

#include "cuda/sim/node.h"
#include "cuda/sim/page.h"

struct sim_seat {
    const struct sim_card *card;
    struct sim_card_file file;
    struct sim_tenant *tenant; /* NULL until it first takes memory */
};

bool sim_seat_open(struct sim_seat *seat, const struct sim_card *card);

/* False if the card is out of memory. */
bool sim_seat_take(struct sim_seat *seat, int64_t bytes);
void sim_seat_give_back(struct sim_seat *seat, int64_t bytes);

int64_t sim_seat_free_bytes(struct sim_seat *seat);

/* Take memory first. Returns the channel's index plus 1, or 0 if the card has none left. */
uint32_t sim_seat_open_channel(struct sim_seat *seat);
void sim_seat_close_channel(struct sim_seat *seat, uint32_t channel);
