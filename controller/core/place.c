#include "controller/core/place.h"

#include "controller/core/explain.h"
#include "controller/core/pools.h"

/* Lower is better, field by field. */
struct rank {
    int64_t not_nominated, cards, empty_cards;
};

static struct rank rank_host(const struct trial *trial, const struct host *host)
{
    const struct pod *pod = trial->demand->pod;
    struct rank rank = {
        .not_nominated = !pod || !text_equal(pod->nominated_node, host->name),
        .cards = trial->score,
    };

    /* Between equal cards, Pack keeps whole nodes free and Spread takes them. */
    vec_foreach(card, &host->cards)
        if (!card->booked.physical && !card->booked.virtual)
            rank.empty_cards += host->pool->spread ? -1 : 1;
    return rank;
}

static bool ranks_before(const struct rank *a, const struct rank *b)
{
    if (a->not_nominated != b->not_nominated)
        return a->not_nominated < b->not_nominated;
    return a->cards != b->cards ? a->cards < b->cards : a->empty_cards < b->empty_cards;
}

static struct host *best_host(struct trial *trial, const struct nodefit *nodefit)
{
    const char *namespace = trial->parts.items->namespace;
    struct host *host, *best = NULL;
    struct rank best_rank = {0};

    map_foreach(host, cursor, &trial->cluster->hosts) {
        if (!host->pool || !pool_admits(trial->cluster, host->pool, namespace) ||
            !trial_run(trial, host, LEVEL_ROOM))
            continue;
        struct rank rank = rank_host(trial, host);
        if ((!best || ranks_before(&rank, &best_rank)) &&
            nodefit_check(nodefit, host) == NODE_FITS) {
            best = host;
            best_rank = rank;
        }
    }
    return best;
}

void place(const struct cluster *cluster, const struct demand *demand, int64_t now_ms,
           struct plan *plan)
{
    vec_foreach(need, &demand->needs) {
        if (need->claim->invalid) {
            plan_wait(plan, REASON_INVALID_SPEC, "%s", need->claim->invalid);
            return;
        }
    }

    auto_cleanup(trial_done) struct trial trial;
    auto_cleanup(nodefit_done) struct nodefit nodefit;
    trial_init(&trial, cluster, demand);
    nodefit_init(&nodefit, cluster, demand->pod, now_ms);

    plan->host = best_host(&trial, &nodefit);
    if (!plan->host) {
        explain(&trial, &nodefit, plan);
        return;
    }
    trial_run(&trial, plan->host, LEVEL_ROOM);
    vec_foreach(part, &trial.parts)
        *vec_add(&plan->parts) = assignment_copy(part);
    plan->replaces = demand->replaces;
    plan_stamp(plan, cluster, demand->pod ? demand->pod->priority : 0, now_ms);
}
