/*
 * The stream captures that are open in this process. To mark a context would spoil a capture in it.
 * So nothing is marked from before one begins until after it ends, and meanwhile each thread waits
 * for its own work. Thread-safe.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "cuda/cuda_abi.h"

struct capture;

/* How many there are. It is here only so that the launch path can be inline. */
extern _Atomic int captures_open;

/* Before the driver begins one. NULL if the host is out of memory. */
struct capture *captures_prepare(void);

/* After it. Takes `capture`, which lasts no longer than `account`, and returns `result`. */
CUresult captures_begin(struct capture *capture, CUstream stream, uint64_t account,
                        CUresult result);

/* Before a call that may end the stream's capture, after which another may begin. May be NULL. */
struct capture *captures_take(CUstream stream);

/* After that call. Takes `capture`. */
void captures_end(struct capture *capture, bool ended);

/* Whether work given to the stream would not run now. */
bool captures_divert(CUstream stream);

/* After the account's contexts have ended. */
void captures_forget(uint64_t account);

/* False if any is open. Otherwise none begins until captures_admit. */
bool captures_exclude(void);
void captures_admit(void);
