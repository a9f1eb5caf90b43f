/* Contexts. Each thread's stack of them is kept here, and each call names the one on top. */
#pragma once

#include <stdbool.h>

#include "cuda/cuda_abi.h"

/* The current one, if it can be used; else the driver's error. */
CUresult contexts_current(uint64_t *ret);

/* That of a stream, which for a default stream is the current one. */
CUresult contexts_of_stream(CUstream stream, uint64_t *ret);

bool context_has_both(CUevent event, CUstream stream);

/* Where the error of a call that did not wait is kept until a synchronising call takes it. */
struct link;
_Atomic int *contexts_deferred_error(uint64_t context, struct link *link);

/* A stream of the client's own there, which is ordered with none of the program's. */
CUresult contexts_own_stream(uint64_t context, CUstream *ret);

/* One that this process has there, or 0. */
uint64_t contexts_any_on(int server);
