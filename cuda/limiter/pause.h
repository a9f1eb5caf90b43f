/*
 * Stopping this process's use of its cards: no visit, no stream capture and no work in flight, in
 * any context. One thread at a time has the pause. It may change its current context meanwhile.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cuda/limiter/cards.h"

/*
 * False, with the program running again, if its work did not end in time: that work may be waiting
 * for a call which is shut out. Try again; each try is more patient than the last.
 */
bool pause_begin(void);

/* For a pause that nobody waits for: the program is held up no longer than this. */
bool pause_begin_within(int64_t patience_ns);

/* Makes a context of the card current. None can end during the pause. */
CUresult pause_enter_context_of(const struct card *card);

void pause_end(void);
