#include "agent/share/credit.h"

#include <math.h>
#include <sys/param.h>

/* Use is forgotten at this rate when equals are put in order. */
#define MEMORY_NS (250.0 * MS)

/* A claim that is kept waiting may save up for longer than an idle one. */
#define BACKLOG_NS (1000 * MS)

/* So that a claim with no guarantee still crawls on a card that its equals have filled. */
#define LEAST_GUARANTEE_PERMILLE 1

static int64_t guarantee_permille(const struct seat *seat)
{
    return MAX(seat->request_percent * 10, LEAST_GUARANTEE_PERMILLE);
}

static int64_t ceiling_permille(const struct seat *seat)
{
    return seat->limit_percent == 0 ? 1000 : seat->limit_percent * 10;
}

static int64_t earned_ns(int64_t permille, int64_t span_ns)
{
    return span_ns / 1000 * permille;
}

static int64_t forgiven(int64_t balance_ns, int64_t permille)
{
    return MAX(balance_ns, -earned_ns(permille, ARBITER_DEBT_NS));
}

void credit_advance(struct seat *seat, bool on_guarantee, int64_t elapsed_ns)
{
    int64_t guarantee = guarantee_permille(seat);
    int64_t ceiling = ceiling_permille(seat);
    int64_t used_ns = seat->charged ? earned_ns(1000, elapsed_ns) : 0;

    /* Spare time is a gift: it must not eat into a guarantee that is needed later. */
    seat->owed_ns += earned_ns(guarantee, elapsed_ns) - (on_guarantee ? used_ns : 0);
    seat->owed_ns =
        MIN(seat->owed_ns, earned_ns(guarantee, seat->queued ? BACKLOG_NS : ARBITER_CREDIT_NS));
    seat->allowed_ns += earned_ns(ceiling, elapsed_ns) - used_ns;
    seat->allowed_ns =
        MIN(seat->allowed_ns, MAX(earned_ns(ceiling, ARBITER_CREDIT_NS), seat->owed_ns));
    seat->window_used_ns += used_ns;

    /* Any other debt is paid in full, or a claim that overran in each turn would gain by it. */
    bool draining = seat->charged && seat->gate != SLICE_GATE_OPEN;
    seat->draining_ns = draining ? seat->draining_ns + elapsed_ns : 0;
    bool stuck = seat->draining_ns >= ARBITER_STUCK_NS;
    if (stuck)
        seat->allowed_ns = forgiven(seat->allowed_ns, ceiling);
    if (stuck || guarantee == LEAST_GUARANTEE_PERMILLE)
        seat->owed_ns = forgiven(seat->owed_ns, guarantee);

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
