#include "controller/core/place.h"

#include "controller/core/explain.h"

/* Lower is better, field by field. */
struct rank {
    int64_t unwritable, not_nominated, cards, empty_cards;
};

static struct rank rank_host(const struct trial *trial, const struct host *host)
{
    const struct pod *pod = trial->demand->pod;
    struct rank rank = {
        .unwritable = host->write_error != NULL,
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
    if (a->unwritable != b->unwritable)
        return a->unwritable < b->unwritable;
    if (a->not_nominated != b->not_nominated)
        return a->not_nominated < b->not_nominated;
    return a->cards != b->cards ? a->cards < b->cards : a->empty_cards < b->empty_cards;
}

static bool node_will_do(const struct nodefit *nodefit, const struct host *host, enum level level)
{
    enum node_fit fit = nodefit_check(nodefit, host, VIEW_NOW);

    if (level == LEVEL_ROOM)
        return fit == NODE_FITS;
    return level == LEVEL_HEALTH ? node_fit_is_room(fit) : !node_fit_lasts(fit);
}

void place_from_trial(const struct trial *trial, struct host *host, struct plan *plan)
{
    plan->host = host;
    plan->replaces = trial->demand->replaces;
    vec_foreach(part, &trial->parts)
        *vec_add(&plan->parts) = assignment_copy(part);
}

bool place_at(const struct cluster *cluster, const struct demand *demand, enum level level,
              int64_t now_ms, struct plan *plan)
{
    auto_cleanup(trial_done) struct trial trial;
    auto_cleanup(nodefit_done) struct nodefit nodefit;
    struct host *host, *best = NULL;
    struct rank best_rank = {0};

    trial_init(&trial, cluster, demand);
    nodefit_init(&nodefit, cluster, demand->pod, now_ms);
    map_foreach(host, cursor, &cluster->hosts) {
        if (!trial_may_use(&trial, host) || !trial_run(&trial, host, level))
            continue;
        struct rank rank = rank_host(&trial, host);
        if ((!best || ranks_before(&rank, &best_rank)) && node_will_do(&nodefit, host, level)) {
            best = host;
            best_rank = rank;
        }
    }
    if (best && trial_run(&trial, best, level))
        place_from_trial(&trial, best, plan);
    return best != NULL;
}

void place_explain(const struct cluster *cluster, const struct demand *demand, int64_t now_ms,
                   struct plan *plan)
{
    auto_cleanup(trial_done) struct trial trial;
    auto_cleanup(nodefit_done) struct nodefit nodefit;

    trial_init(&trial, cluster, demand);
    nodefit_init(&nodefit, cluster, demand->pod, now_ms);
    explain(&trial, &nodefit, plan);
}
