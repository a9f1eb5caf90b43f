#include "agent/outsiders.h"

#include <sys/param.h>

/* A card's use is a little above the sum of its processes', and a display server holds a few MiB of
 * every card. Neither should keep a card from being sold whole. */
#define SLACK_MIB 64
#define PROCESS_SLACK_MIB 16

#define STEP_MIB 256

/* The driver's figures are not read at one instant, so beside claims a rise counts only once it has
 * lasted. A fall always waits, so that an outsider that comes and goes is written once. */
#define RISE_MS 3000
#define RISE_SAMPLES 4
#define FALL_MS 10000

struct gauge {
    int64_t mib; /* as reported */
    /* The latest run of samples that are all above it, or all below. */
    int64_t samples, since_ms;
    int64_t nearest_mib;
};

/* Who has been given a card on this node. */
struct tenancy {
    bool any;   /* a pod that runs, or may not yet have left */
    bool whole; /* a Physical pod that runs */
};

static struct tenancy find_tenancy(const struct observation *seen, const char *gpu)
{
    struct tenancy tenancy = {0};
    const struct record *record;

    map_foreach(record, cursor, seen->records) {
        vec_foreach(assignment, &record->assignments) {
            bool here = assignment_find(assignment, gpu) != NULL;
            tenancy.any |= here;
            tenancy.whole |= here && assignment->mode == MODE_PHYSICAL && !record->ended_ms;
        }
    }
    return tenancy;
}

static bool is_tenant(const struct observation *seen, const char *gpu,
                      const struct process *process)
{
    vec_foreach(assignment, seen->ledger)
        if (assignment_is_held_by(assignment, process->pod_uid) && assignment_find(assignment, gpu))
            return true;
    return process->slice_device != 0;
}

/* A tenant can write its slice's accounts, so they vouch only for what the driver cannot place. */
static int64_t measure(const struct observation *seen, const struct card *card)
{
    int64_t tenants_mib = 0, unplaced_mib = card->lists_processes ? 0 : card->used_mib;
    int64_t slack_mib = SLACK_MIB;

    vec_foreach(process, &card->processes) {
        if (is_tenant(seen, card->gpu.uuid, process))
            tenants_mib += process->mib;
        else if (!process->pid_namespace)
            unplaced_mib += process->mib;
        else
            continue;
        slack_mib += PROCESS_SLACK_MIB;
    }

    int64_t declared_mib = card->used_mib - guard_unexplained_mib(seen, card);
    int64_t vouched_mib = MIN(unplaced_mib, MAX(0, declared_mib - tenants_mib));
    int64_t mib = card->used_mib - tenants_mib - vouched_mib;
    return mib > slack_mib ? MIN(roundup(mib, STEP_MIB), gpu_usable_mib(&card->gpu)) : 0;
}

static void gauge_add(struct gauge *gauge, int64_t mib, int64_t now_ms, bool beside_claims)
{
    bool rising = mib > gauge->mib;

    if (mib == gauge->mib) {
        gauge->samples = 0;
        return;
    }
    if (gauge->samples == 0 || rising != (gauge->nearest_mib > gauge->mib))
        *gauge = (struct gauge){.mib = gauge->mib, .since_ms = now_ms, .nearest_mib = mib};
    gauge->nearest_mib = rising ? MIN(gauge->nearest_mib, mib) : MAX(gauge->nearest_mib, mib);
    gauge->samples++;

    int64_t lasted_ms = now_ms - gauge->since_ms;
    if (rising ? !beside_claims || (gauge->samples >= RISE_SAMPLES && lasted_ms >= RISE_MS)
               : lasted_ms >= FALL_MS)
        *gauge = (struct gauge){.mib = gauge->nearest_mib};
}

static int64_t written_mib(const struct inventory *written, const char *uuid)
{
    const struct gpu *gpu = written ? inventory_find(written, uuid) : NULL;

    return gpu ? gpu->outsider_mib : 0;
}

static struct gauge *gauge_of(struct outsiders *outsiders, const struct inventory *written,
                              const char *uuid)
{
    struct gauge *gauge = map_get(&outsiders->gauges, uuid);

    if (!gauge) {
        gauge = xnew(struct gauge);
        gauge->mib = written_mib(written, uuid);
        map_put(&outsiders->gauges, uuid, gauge);
    }
    return gauge;
}

bool outsiders_want(const struct outsiders *outsiders, const struct survey *survey)
{
    return survey && survey->started_ms != outsiders->survey_ms;
}

void outsiders_sample(struct outsiders *outsiders, const struct observation *seen,
                      const struct inventory *written)
{
    outsiders->survey_ms = seen->survey->started_ms;
    outsiders->unsettled = false;

    vec_foreach(card, &seen->survey->cards) {
        struct gauge *gauge = gauge_of(outsiders, written, card->gpu.uuid);
        struct tenancy tenancy = find_tenancy(seen, card->gpu.uuid);

        /* A Physical pod keeps no accounts, and nothing of its card or a sick one is for sale. */
        if (tenancy.whole || card->gpu.problem || card->used_includes_driver)
            gauge->samples = 0;
        else
            gauge_add(gauge, measure(seen, card), outsiders->survey_ms, tenancy.any);
        outsiders->unsettled |= gauge->samples > 0;
    }
}

void outsiders_report(const struct outsiders *outsiders, const struct inventory *written,
                      struct inventory *report)
{
    vec_foreach(gpu, &report->gpus) {
        const struct gauge *gauge = map_get(&outsiders->gauges, gpu->uuid);
        gpu->outsider_mib = gauge ? gauge->mib : written_mib(written, gpu->uuid);
    }
}

void outsiders_done(struct outsiders *outsiders)
{
    map_done(&outsiders->gauges, free);
}
