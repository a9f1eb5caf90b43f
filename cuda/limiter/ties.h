/* What ties this process to its cards: memory that a checkpoint cannot save. Thread-safe. */
#pragma once

#include "cuda/cuda_abi.h"
#include "lib/slice/ledger_page.h"

enum slice_fault ties_obstacle(void);

void ties_add_managed(CUdeviceptr address);

/* Before the free of any address, after which another thread may be given it. */
void ties_remove_managed(CUdeviceptr address);

/* A change in the number of the program's own handles to host memory, from cuMemCreate. */
void ties_count_on_host(int change);

/* A change in the number of shares with other processes. Only an import can be seen to end. */
void ties_count_shared(int change);
