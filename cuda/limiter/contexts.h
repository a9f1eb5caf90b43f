/* The hooks that start and end contexts keep one account open for each. */
#pragma once

#include "cuda/limiter/accounts.h"

/* The account that pays for what the calling thread allocates. */
CUresult context_current_account(struct account_ref *ret);

CUresult context_card_of_stream(CUstream stream, struct card **ret);
