/* A simulated card's own record of who had its time and memory. Tests trust this, and no other. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SIM_MAX_TENANTS 1024

struct sim_process {
    int pid;    /* if alive, in the reader's PID namespace, or 0 outside it; else in its own */
    bool alive; /* one that has ended holds nothing, and keeps its counts */
    int seat;
    int contexts;
    int64_t bytes;
    int64_t gpu_ns;  /* spent on its kernels, copies and fills; up to one time slice ahead */
    int64_t kernels; /* that have ended */
};

/* Counts only grow: a share is the difference in gpu_ns over the difference in now_ns. */
struct sim_record {
    int64_t now_ns; /* CLOCK_MONOTONIC */
    int64_t gpu_ns; /* of all processes, without the switches */
    int64_t switches;
    int64_t used_bytes;
    int64_t free_bytes;
    int count;
    struct sim_process processes[SIM_MAX_TENANTS];
};

/*
 * Reads the record of the card with this minor number, under a driver root. False if there is none.
 * Do not call it in a process that uses the card: the card would take that process for ended.
 */
bool sim_record_read(const char *root, int minor, struct sim_record *ret);

/* All zero for a process that the card has not seen. */
struct sim_process sim_record_process(const struct sim_record *record, int pid);
