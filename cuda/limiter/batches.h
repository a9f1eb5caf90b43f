/*
 * How many pieces of work may start together, judged by those that have ended. Pure.
 *
 * Nothing in a launch tells how long it will run, and any batch may turn out to be all long work.
 * So besides the size that recent work suggests there is a cap, which falls at once when a batch
 * overruns, and has to be earned back.
 */
#pragma once

#include <stdint.h>

struct batches {
    double recent_ns, recent_count; /* sums that fade */
    double cap;
};

void batches_init(struct batches *batches);

/* That many pieces, one or more, took that long. */
void batches_record(struct batches *batches, int64_t count, int64_t elapsed_ns);

/* What one piece is likely to take. */
double batches_piece_ns(const struct batches *batches);

/* How many should fill that time: one or more. */
int64_t batches_size(const struct batches *batches, int64_t span_ns);
