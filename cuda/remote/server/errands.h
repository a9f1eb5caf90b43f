/* Summoning the client to an errand. Any thread may, a driver's own included. */
#pragma once

#include "cuda/cuda_abi.h"

void errands_deliver(uint64_t errand, uint64_t offset, const void *data, size_t bytes);

/* Waits for the answer. */
void errands_fetch(uint64_t errand, uint64_t offset, void *data, size_t bytes);

/* As a host function, whose data is the errand. */
void errands_run_as_host_function(void *errand);

/* For the thread that reads frames: reads the rest of one. */
void errands_take_answer(uint64_t ticket, size_t bytes);
