/*
 * One thread in each process of a claim that spills or may be suspended. It keeps the claim's
 * memory where the lender wants it.
 */
#pragma once

#include "cuda/limiter/blocks.h"

bool mover_is_started(void);
bool mover_start(void); /* reports its failure */

/* Brings a block to the card for good, as whatever leaves the process needs. It may wait. */
CUresult mover_pin(struct block *block);
