#include "controller/core/suspension.h"

#include <inttypes.h>

#include "controller/core/books.h"
#include "controller/core/notices.h"
#include "controller/core/ouster.h"
#include "lib/api/extremes.h"

#define MAX_PATIENCE_MS 120000

/* Suspended assignments escape maxClaimsPerGPU, which otherwise bounds the size of a ledger. */
#define MAX_SUSPENDED_PER_NODE 256

/* A pod that has no node yet would start only to find its cards gone. */
static bool has_running_pods(const struct cluster *cluster, const struct grant *grant)
{
    bool any = false;

    vec_foreach(holder, &grant->parts.items->holders) {
        const struct pod *pod =
            cluster_pod(cluster, grant->tenant->name, holder->pod, holder->pod_uid);

        if (pod && !pod->node)
            return false;
        any |= pod && !pod->meta.deleting;
    }
    return any;
}

/* Why its pods are evicted whether it is preempted or not; or NULL. */
static const char *doom_of(const struct cluster *cluster, const struct grant *grant)
{
    return grant_lost_a_claim(cluster, grant) ? "its GPUClaim was deleted" : ouster_of(grant).text;
}

static const char *obstacle_of(const struct cluster *cluster, const struct grant *grant, bool alone)
{
    if (!grant_is_suspendable(grant))
        return alone && grant->parts.count == 1
                   ? "only a Virtual claim can be suspended"
                   : "not every claim of its pod or gang is Virtual and asks for Suspend";
    if (!has_running_pods(cluster, grant))
        return alone ? "a pod of it has not started, or is ending"
                     : "a member of its gang has no running pod";
    return doom_of(cluster, grant);
}

const char *suspension_obstacle(const struct cluster *cluster, const struct pointers *unit)
{
    bool has_cards = false;

    vec_foreach(grant, unit) {
        if (grant_is_reserved(*grant))
            continue;
        const char *obstacle = obstacle_of(cluster, *grant, unit->count == 1);
        if (obstacle)
            return obstacle;
        has_cards |= !grant_is_suspended(*grant);
    }
    return has_cards ? NULL : SUSPENSION_PODS_IN_THE_WAY;
}

bool suspension_is_crowded(const struct host *host)
{
    size_t count = 0;

    vec_foreach(item, &host->grants) {
        const struct grant *grant = *item;

        count += grant->keeps_pods || grant_is_suspended(grant) ? grant->parts.count : 0;
    }
    return count > MAX_SUSPENDED_PER_NODE;
}

/* The agent's answer to the present order for a part, or NULL. */
static const struct suspension *answer_for(const struct host *host, const struct assignment *part)
{
    int64_t generation = part->suspend_generation;

    if (!generation || host->generation < generation ||
        host->gpunode->inventory.observed_generation < generation)
        return NULL;
    return inventory_suspension(&host->gpunode->inventory, part->claim_uid);
}

const char *suspension_failure(const struct grant *grant)
{
    vec_foreach(part, &grant->parts) {
        const struct suspension *answer = answer_for(grant->host, part);

        if (answer && answer->failure)
            return answer->failure;
    }
    return NULL;
}

static bool is_off_its_cards(const struct grant *grant)
{
    vec_foreach(part, &grant->parts) {
        const struct suspension *answer = answer_for(grant->host, part);

        if (!answer || answer->failure)
            return false;
    }
    return grant->keeps_pods;
}

bool suspension_complete(struct cluster *cluster, const struct pointers *unit)
{
    vec_foreach(grant, unit)
        if (!is_off_its_cards(*grant))
            return false;
    vec_foreach(item, unit) {
        struct grant *grant = *item;
        struct assignments parts = grant_copy_parts(grant);

        vec_foreach(part, &parts) {
            part->state = ASSIGNMENT_SUSPENDED;
            part->preemption = (struct preemption){0};
            part->reclaimed = false;
            cluster_notify(cluster, part, "Suspended",
                           "its memory is in host RAM, and its GPU work is paused until "
                           "the same GPUs have room again");
        }
        books_replace(cluster, grant, grant->host, &parts);
    }
    return true;
}

/* The other half of the pool's timeout is left for an eviction. */
static int64_t patience_ms(const struct grant *grant)
{
    return smaller(MAX_PATIENCE_MS, host_preemption_timeout_ms(grant->host) / 2);
}

static int64_t deadline_ms(const struct grant *grant)
{
    return grant->parts.items->preemption.since_ms + patience_ms(grant);
}

/* Why the grant will not be suspended, for the caller to free; or NULL. */
static char *find_failure(const struct cluster *cluster, const struct grant *grant, int64_t now_ms)
{
    const char *doom = suspension_failure(grant) ?: doom_of(cluster, grant);

    if (!grant->keeps_pods)
        return xstrdup("it is being evicted");
    if (doom || now_ms < deadline_ms(grant))
        return xstrdup(doom);
    return xasprintf("its memory did not leave the GPUs within %" PRId64 " s",
                     patience_ms(grant) / 1000);
}

static void evict_instead(struct cluster *cluster, struct grant *grant, const char *why)
{
    struct assignments parts = grant_copy_parts(grant);

    vec_foreach(part, &parts) {
        part->preemption.suspend = false;
        part->suspend_generation = 0;
        cluster_warn_unsuspended(cluster, part, why);
    }
    books_replace(cluster, grant, grant->host, &parts);
}

bool suspension_give_up(struct cluster *cluster, const struct pointers *unit, int64_t now_ms)
{
    auto_free char *failure = NULL;
    size_t tried = 0;
    bool any = false;

    vec_foreach(grant, unit)
        any |= ((const struct grant *)*grant)->keeps_pods;
    while (any && !failure && tried < unit->count)
        failure = find_failure(cluster, unit->items[tried++], now_ms);
    if (!failure)
        return false;

    auto_free char *of_gang = xasprintf("a member of its gang cannot be: %s", failure);
    for (size_t i = 0; i < unit->count; i++)
        if (((const struct grant *)unit->items[i])->keeps_pods)
            evict_instead(cluster, unit->items[i], i + 1 == tried ? failure : of_gang);
    return true;
}

void suspension_mark_late(struct cluster *cluster, int64_t now_ms)
{
    vec_foreach(grant, &cluster->suspending)
        if (deadline_ms(*grant) <= now_ms)
            cluster_touch_host(cluster, ((const struct grant *)*grant)->host->name);
}

int64_t suspension_next_ms(const struct cluster *cluster)
{
    int64_t next_ms = 0;

    vec_foreach(grant, &cluster->suspending)
        if (!next_ms || deadline_ms(*grant) < next_ms)
            next_ms = deadline_ms(*grant);
    return next_ms;
}
