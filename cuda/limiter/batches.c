#include "cuda/limiter/batches.h"

#include <sys/param.h>

#define FADING 0.75

/* Until we know better, one piece fills a batch. */
#define FIRST_PIECE_NS 5e6
#define FIRST_CAP 16

/* Two such batches still drain before the arbiter lets the next claim start beside them. */
#define OVERRUN_NS 25e6

/* The cap grows by one for this many pieces. So to earn it back costs about 1000 batches. */
#define PIECES_PER_STEP 256
#define LEAST_CAP 2

void batches_init(struct batches *batches)
{
    *batches = (struct batches){FIRST_PIECE_NS, 1, FIRST_CAP};
}

void batches_record(struct batches *batches, int64_t count, int64_t elapsed_ns)
{
    double pieces = (double)count;
    double ns = (double)elapsed_ns;
    batches->recent_ns = batches->recent_ns * FADING + ns;
    batches->recent_count = batches->recent_count * FADING + pieces;
    if (ns > OVERRUN_NS)
        batches->cap = MAX(MIN(pieces * OVERRUN_NS / ns, batches->cap), LEAST_CAP);
    else
        batches->cap += pieces / PIECES_PER_STEP;
}

double batches_piece_ns(const struct batches *batches)
{
    return batches->recent_ns / batches->recent_count;
}

int64_t batches_size(const struct batches *batches, int64_t span_ns)
{
    double fitting = (double)span_ns / batches_piece_ns(batches);
    return (int64_t)MAX(MIN(fitting, batches->cap), 1);
}
