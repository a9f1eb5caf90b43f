/*
 * A card's own record of who holds its memory, shared by every process on the node.
 *
 * The file is an array of struct sim_tenant, and starts empty. A process holds a POSIX lock on its
 * entry, which tells a reader that it lives, and its ID in the reader's own PID namespace. Closing
 * any descriptor of the file drops those locks, so neither library closes one that is in use.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cuda/sim/node.h"

#define SIM_MAX_TENANTS 1024

struct sim_tenant {
    int64_t bytes; /* 0 until it has a context */
    int64_t reserved[7];
};

struct sim_process {
    int pid; /* 0 if it is outside the reader's PID namespace */
    int64_t bytes;
};

struct sim_census {
    int64_t free_bytes;
    int count;
    struct sim_process processes[SIM_MAX_TENANTS];
};

/* Who holds what, now. It needs only read access. */
void sim_card_census(const struct sim_card *card, int fd, struct sim_census *ret);

/* This process's entry. */
struct sim_seat {
    const struct sim_card *card;
    int fd;
    int index; /* -1 until it first takes memory */
    int64_t bytes;
};

bool sim_seat_open(struct sim_seat *seat, const struct sim_card *card);

/* False if the card is out of memory. */
bool sim_seat_take(struct sim_seat *seat, int64_t bytes);

void sim_seat_give_back(struct sim_seat *seat, int64_t bytes);
