#include "agent/audit.h"

#include <sys/param.h>

/* Rounding, and a pool's last step. */
#define SLACK_MIB 64

/* What processes under the limiter may take unseen, with their slice full: contexts larger than the
 * estimate, and kernels. It is for the whole claim, which could otherwise multiply it by forking.
 */
#define LIMITED_SLACK_MIB 1024

#define PATIENCE_MS 10000

/* Memory may have been freed between the two readings, so the ledger's last one counts as well. */
static int64_t gap_mib(const struct audit *audit, const struct sample *sample)
{
    return MAX(0, sample->by_driver.mib - MAX(sample->by_ledger.mib, audit->last_ledger_mib));
}

static bool is_beyond(const struct audit *audit, const struct sample *sample)
{
    bool all_limited = sample->by_ledger.processes >= sample->by_driver.processes;
    int64_t slack_mib = SLACK_MIB + (all_limited ? LIMITED_SLACK_MIB : 0);

    return sample->by_driver.mib > audit->ceiling_mib + slack_mib;
}

static void follow_limit(struct audit *audit, const struct sample *sample)
{
    int64_t ceiling_mib = MAX(sample->limit_mib, sample->held_mib);
    bool within = sample->by_driver.mib <= sample->limit_mib;

    audit->ceiling_mib = within ? ceiling_mib : MAX(ceiling_mib, audit->ceiling_mib);
    if (!is_beyond(audit, sample))
        audit->beyond_samples = 0;
    else if (audit->beyond_samples++ == 0)
        audit->beyond_since_ms = sample->now_ms;
}

struct finding audit_add(struct audit *audit, const struct sample *sample)
{
    audit->gaps_mib[audit->samples++ % AUDIT_SAMPLES] = gap_mib(audit, sample);
    audit->last_ledger_mib = sample->by_ledger.mib;
    follow_limit(audit, sample);

    int64_t least_mib = INT64_MAX, most_mib = 0;
    for (int i = 0; i < AUDIT_SAMPLES; i++) {
        least_mib = MIN(least_mib, audit->gaps_mib[i]);
        most_mib = MAX(most_mib, audit->gaps_mib[i]);
    }
    return (struct finding){
        .unseen_mib = audit->samples < AUDIT_SAMPLES ? -1 : least_mib,
        .bypassed = audit->beyond_samples >= AUDIT_SAMPLES &&
                    sample->now_ms - audit->beyond_since_ms >= PATIENCE_MS,
        .unsettled = most_mib > 0 || audit->beyond_samples > 0,
    };
}
