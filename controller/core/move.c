#include "controller/core/move.h"

#include <inttypes.h>

#include "controller/core/explain.h"
#include "controller/core/legs.h"
#include "controller/core/notices.h"
#include "controller/core/ouster.h"
#include "controller/core/place.h"
#include "controller/core/queue.h"
#include "controller/core/resize.h"
#include "controller/core/split.h"

static void ask_again(struct request *request, struct grant *grant, const struct claim *claim)
{
    const struct assignment *part = grant->parts.items;
    struct need need = {claim, STAGE_ALWAYS};

    request_add(request, &(struct demand){.needs = {&need, 1}, .replaces = grant},
                &(struct claimant){part->namespace, part->gang, .priority = part->own_priority});
    request_begin(request, grant->cluster);
}

static bool find_place(struct cluster *cluster, struct grant *grant, const struct claim *claim,
                       int64_t now_ms, struct plan *plan)
{
    auto_cleanup(request_done) struct request request = {0};

    ask_again(&request, grant, claim);

    /* Where it suits the pod that waits for it, if it can. */
    struct demand with_pod = *request.members.items;
    with_pod.pod = queue_first_pod(cluster, claim);
    if (!(with_pod.pod && place_at(cluster, &with_pod, LEVEL_ROOM, now_ms, plan)) &&
        !place_at(cluster, request.members.items, LEVEL_ROOM, now_ms, plan))
        return false;
    plan_stamp(plan, cluster, &request.claimant, grant->parts.items->bound_ms);
    return true;
}

/* Local or remote, as the claim allows. Its next pod may bring it nearer. */
static bool find_any_place(struct cluster *cluster, struct grant *grant, const struct claim *claim,
                           int64_t now_ms, struct plans *moves)
{
    auto_cleanup(request_done) struct request request = {0};
    struct plan plan = {0};

    if (claim->spec.locality != LOCALITY_REMOTE &&
        find_place(cluster, grant, claim, now_ms, &plan)) {
        *vec_add(moves) = plan;
        return true;
    }
    ask_again(&request, grant, claim);
    if (claim->spec.locality == LOCALITY_LOCAL ||
        !split_place(cluster, &request, LEVEL_ROOM, now_ms, moves))
        return false;
    vec_foreach(leg, moves)
        plan_stamp(leg, cluster, &request.claimant, grant->parts.items->bound_ms);
    return true;
}

static const struct claim *usable_claim_of(const struct cluster *cluster, const struct grant *grant)
{
    const struct claim *claim = cluster_claim_of(cluster, grant->parts.items);

    return claim && !claim->invalid ? claim : NULL;
}

/* In another pool, or with a share of a larger card, it could lose the protection of its guarantee,
 * be preempted, reclaim its old card, and so on for ever. */
bool move_aside(struct cluster *cluster, struct grant *grant, int64_t now_ms, struct plan *plan)
{
    const struct claim *claim = usable_claim_of(cluster, grant);

    if (!claim)
        return false;
    struct claim narrowed = *claim; /* borrows all */
    bool is_share = claim->spec.limits.memory.share_ppm || claim->spec.requests.memory.share_ppm;
    char **model = &grant->parts.items->allocations.items->model;

    if (!claim->spec.pool)
        narrowed.spec.pool = grant->host->pool->meta.key;
    if (is_share)
        narrowed.spec.selector.models = (struct strings){model, 1};
    narrowed.spec_digest = ranking_narrow_digest(
        ranking_narrow_digest(claim->spec_digest, narrowed.spec.pool), is_share ? *model : "");
    if (!find_place(cluster, grant, &narrowed, now_ms, plan))
        return false;
    if (is_share &&
        quota_usage(NULL, &plan->parts).memory_mib != quota_usage(NULL, &grant->parts).memory_mib)
        plan_done(plan);
    return plan->host != NULL;
}

bool move_is_due(const struct grant *grant)
{
    return grant_is_idle(grant) && ouster_of(grant).cause != OUSTER_NONE;
}

/* For a claim whose last edit is not in force: as it is bound. */
static bool find_place_as_bound(struct cluster *cluster, struct grant *grant,
                                const struct claim *claim, int64_t now_ms, struct plans *moves)
{
    const struct assignment *part = grant->parts.items;
    const struct portion *has = &part->allocations.items->portion;
    struct claim bound = *claim; /* borrows all */
    struct claim_spec *spec = &bound.spec;

    spec->mode = part->mode;
    spec->count = legs_count_cards(grant);
    spec->requests = spec->limits = (struct amounts){.compute = COMPUTE_UNSET};
    if (part->mode == MODE_VIRTUAL) {
        spec->requests.memory.mib = has->memory_request_mib;
        spec->limits.memory.mib = has->memory_limit_mib;
    }
    if (part->mode == MODE_VIRTUAL && has->compute_limit) {
        spec->requests.compute = has->compute_request;
        spec->limits.compute = has->compute_limit;
    }

    auto_buffer struct buffer text = {0};
    describe_spec(spec, &text);
    buffer_printf(&text, " from %" PRId64, has->memory_request_mib);
    bound.spec_digest = ranking_narrow_digest(claim->spec_digest, buffer_text(&text));
    return find_any_place(cluster, grant, &bound, now_ms, moves);
}

void move_away(struct cluster *cluster, struct grant *grant, int64_t now_ms,
               struct decision *decision)
{
    const struct claim *claim = usable_claim_of(cluster, grant);
    struct plans *moves = &decision->moves;

    if (claim && (find_any_place(cluster, grant, claim, now_ms, moves) ||
                  (resize_is_due(grant, claim) &&
                   find_place_as_bound(cluster, grant, claim, now_ms, moves))))
        return;
    *vec_add(moves) = (struct plan){.host = grant->host, .replaces = grant};
}

void move_tell(struct cluster *cluster, const struct decision *decision)
{
    vec_foreach(plan, &decision->moves) {
        if (plan->position)
            continue;
        const struct assignment *part = plan->replaces->parts.items;
        struct ouster ouster = ouster_of(plan->replaces);
        const char *cause = ouster.cause ? ouster.text : "another claim needs its GPU whole";

        if (plan->parts.count)
            cluster_notify(cluster, part, "Moved", "moved to another GPU on node %s, since %s",
                           plan->host->name, cause);
        else
            cluster_notify(cluster, part, ouster.reason,
                           "back in the queue, since %s and no other has room", cause);
    }
}
