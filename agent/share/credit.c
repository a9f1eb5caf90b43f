#include "agent/share/credit.h"

#include <math.h>
#include <sys/param.h>

/* Use is forgotten at this rate when equals are put in order. */
#define MEMORY_NS (250.0 * MS)

/* So that a claim with no guarantee is slow on a full card, but does not hang. */
#define LEAST_GUARANTEE_PERMILLE 1

static int64_t guarantee_permille(const struct seat *seat)
{
    return MAX(seat->request_percent * 10, LEAST_GUARANTEE_PERMILLE);
}

static int64_t ceiling_permille(const struct seat *seat)
{
    return seat->limit_percent == 0 ? 1000 : seat->limit_percent * 10;
}

static int64_t balance(int64_t before_ns, int64_t permille, int64_t elapsed_ns, int64_t used_ns)
{
    int64_t after_ns = before_ns + elapsed_ns / 1000 * permille - used_ns;
    return MAX(MIN(after_ns, ARBITER_CREDIT_NS / 1000 * permille),
               -ARBITER_DEBT_NS / 1000 * permille);
}

void credit_advance(struct seat *seat, bool on_guarantee, int64_t elapsed_ns)
{
    /* Spare time is a gift: it must not eat into a guarantee that is needed later. */
    int64_t used_ns = seat->charged ? elapsed_ns / 1000 * 1000 : 0;
    int64_t guaranteed_ns = on_guarantee ? used_ns : 0;
    seat->owed_ns = balance(seat->owed_ns, guarantee_permille(seat), elapsed_ns, guaranteed_ns);
    seat->allowed_ns = balance(seat->allowed_ns, ceiling_permille(seat), elapsed_ns, used_ns);
    seat->window_used_ns += used_ns;

    double kept = exp(-(double)elapsed_ns / MEMORY_NS);
    seat->recent_guaranteed_ns *= kept;
    seat->recent_spare_ns *= kept;
    if (seat->charged)
        *(on_guarantee ? &seat->recent_guaranteed_ns : &seat->recent_spare_ns) +=
            (1 - kept) * MEMORY_NS;
}

struct standing credit_standing(struct party *party)
{
    struct standing standing = {party, .guaranteed = true, .term_ns = ARBITER_TERM_NS};
    double served_guarantee = 0;
    double served_spare = 0;

    vec_foreach(seat, &party->seats) {
        if (!seat_in_use(seat))
            continue;
        int64_t ceiling = ceiling_permille(seat);
        standing.guaranteed &= seat->owed_ns >= 0;
        standing.delay_ns =
            MAX(standing.delay_ns, (ceiling - 1 - seat->allowed_ns) / ceiling * 1000);
        standing.term_ns = MIN(standing.term_ns, ARBITER_CREDIT_NS / 1000 * ceiling);
        served_guarantee =
            MAX(served_guarantee, seat->recent_guaranteed_ns / (double)guarantee_permille(seat));
        served_spare = MAX(served_spare, seat->recent_spare_ns);
    }
    standing.served = standing.guaranteed ? served_guarantee : served_spare;
    return standing;
}

#define ASCENDING(a, b) (((a) > (b)) - ((a) < (b)))

int credit_compare(const void *left, const void *right)
{
    const struct standing *a = left;
    const struct standing *b = right;
    if (a->guaranteed != b->guaranteed)
        return ASCENDING(b->guaranteed, a->guaranteed);
    if (a->party->priority != b->party->priority)
        return ASCENDING(b->party->priority, a->party->priority);
    if (a->served != b->served)
        return ASCENDING(a->served, b->served);
    return ASCENDING(a->party->since_ns, b->party->since_ns);
}
