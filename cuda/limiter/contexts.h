/*
 * The hooks that start and end contexts keep one account open for each. What else is known of a
 * context, its marks and its captures, is filed under that account and ends with it.
 */
#pragma once

#include "cuda/limiter/accounts.h"

/* The account that pays for what the calling thread allocates. */
CUresult context_current_account(struct account_ref *ret);

CUresult context_account(CUcontext context, struct account_ref *ret);
CUresult context_account_of_stream(CUstream stream, struct account_ref *ret);
CUresult context_card_of_stream(CUstream stream, struct card **ret);
