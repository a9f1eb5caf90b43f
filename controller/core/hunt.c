#include "controller/core/hunt.h"

#include "controller/core/hostmem.h"
#include "controller/core/nodefit.h"
#include "controller/core/suspension.h"

void hunt_init(struct hunt *hunt, struct cluster *cluster, const struct request *request,
               bool may_reclaim, int64_t now_ms)
{
    cluster_tenant(cluster, request->claimant.namespace); /* so that the judge knows its own */
    *hunt = (struct hunt){.whatif.cluster = cluster};
    judge_init(&hunt->judge, cluster, request, now_ms);
    vec_foreach(account, &hunt->judge.tenant->accounts)
        hunt->judge.may_reclaim |= may_reclaim && account->quota->guarantees;
}

void hunt_done(struct hunt *hunt)
{
    whatif_done(&hunt->whatif);
    judge_done(&hunt->judge);
    clearing_done(&hunt->clearing);
    vec_done(&hunt->taken);
    vec_done(&hunt->arrivals);
}

struct hunt_mark hunt_mark(const struct hunt *hunt)
{
    return (struct hunt_mark){hunt->whatif.log.count, hunt->taken.count, hunt->arrivals.count};
}

void hunt_undo_to(struct hunt *hunt, struct hunt_mark mark)
{
    whatif_undo_to(&hunt->whatif, mark.log);
    hunt->taken.count = mark.taken;
    hunt->arrivals.count = mark.arrivals;
}

static void hunt_take(struct hunt *hunt, const struct victim *victim)
{
    if (victim->grant->leaving)
        return;

    struct pointers unit = grant_unit(hunt->whatif.cluster, victim->grant);
    vec_foreach(grant, &unit)
        whatif_set_leaving(&hunt->whatif, *grant, true);
    *vec_add(&hunt->taken) = *victim;
    vec_done(&unit);
}

void hunt_take_chosen(struct hunt *hunt)
{
    vec_foreach(victim, &hunt->clearing.chosen)
        hunt_take(hunt, *victim);
}

static bool take_cheapest(struct hunt *hunt, const struct pointers *grants, bool may_reclaim,
                          const struct quota *quota)
{
    const struct victim *best = NULL;

    judge_list(&hunt->judge, grants, &hunt->clearing.victims);
    vec_foreach(victim, &hunt->clearing.victims)
        if ((may_reclaim || !victim->by_reclaim) &&
            (!best || cost_compare(&victim->cost, &best->cost) < 0) &&
            (!quota || quota_usage(quota, &victim->grant->parts).memory_mib))
            best = victim;
    if (best)
        hunt_take(hunt, best);
    return best != NULL;
}

bool hunt_take_on(struct hunt *hunt, const struct host *host, bool may_reclaim)
{
    return take_cheapest(hunt, &host->grants, may_reclaim, NULL);
}

bool hunt_take_under(struct hunt *hunt, const struct quota *quota, bool may_reclaim)
{
    return take_cheapest(hunt, &hunt->judge.tenant->grants, may_reclaim, quota);
}

void hunt_arrive(struct hunt *hunt, const struct plan *plan, enum assignment_state state,
                 const struct pod *pod)
{
    const struct grant *grant = whatif_enter(&hunt->whatif, plan, state, pod);

    *vec_add(&hunt->arrivals) = (struct arrival){grant, plan->replaces, pod};
}

static bool is_in_the_way(const struct cluster *cluster, const struct grant *grant,
                          const struct arrival *arrival)
{
    const struct host *host = grant->host;
    struct excess excess;

    if (grant->tenant == arrival->grant->tenant && grant->tenant->accounts.count &&
        !quota_bears(arrival->grant, arrival->replaces, &excess) &&
        quota_usage(excess.quota, &grant->parts).memory_mib)
        return true;
    if (host != arrival->grant->host)
        return false;
    vec_foreach(card, &host->cards)
        if (grant_is_on(arrival->grant, card->gpu->uuid) && grant_is_on(grant, card->gpu->uuid) &&
            card_carries(host, card->gpu, &card->planned, MODE_VIRTUAL) != VERDICT_FITS)
            return true;
    return !hostmem_bears(arrival->grant, arrival->replaces) ||
           nodefit_room(cluster, arrival->pod, host, VIEW_PLANNED) != NODE_FITS;
}

static bool try_to_spare(struct hunt *hunt, const struct victim *victim)
{
    struct pointers unit = grant_unit(hunt->whatif.cluster, victim->grant);
    size_t mark = hunt->whatif.log.count;
    bool needed = false;

    vec_foreach(grant, &unit)
        whatif_set_leaving(&hunt->whatif, *grant, false);
    vec_foreach(grant, &unit)
        for (size_t i = 0; i < hunt->arrivals.count && !needed; i++)
            needed = is_in_the_way(hunt->whatif.cluster, *grant, &hunt->arrivals.items[i]);
    if (needed)
        whatif_undo_to(&hunt->whatif, mark);
    vec_done(&unit);
    return !needed;
}

static int compare_victims(const void *a, const void *b)
{
    return cost_compare(&((const struct victim *)a)->cost, &((const struct victim *)b)->cost);
}

struct cost hunt_spare_needless(struct hunt *hunt, struct hunt_mark mark)
{
    struct cost cost = COST_NOTHING;

    if (hunt->taken.count > mark.taken)
        qsort(hunt->taken.items + mark.taken, hunt->taken.count - mark.taken,
              sizeof *hunt->taken.items, compare_victims);
    for (size_t i = hunt->taken.count; i-- > mark.taken;) {
        if (try_to_spare(hunt, &hunt->taken.items[i]))
            vec_remove(&hunt->taken, i);
        else
            cost_add(&cost, &hunt->taken.items[i].cost);
    }
    return cost;
}

bool hunt_would_be_protected(struct hunt *hunt, const struct pool *pool, struct usage usage)
{
    const struct request *request = hunt->judge.request;
    const struct account *contract = rank_contract(hunt->judge.tenant, pool);

    if (!hunt->judge.may_reclaim || !contract)
        return false;
    if (contract != hunt->contract) {
        struct pointers replaced = {0};

        vec_foreach(member, &request->members)
            if (member->replaces)
                *vec_add(&replaced) = member->replaces;
        hunt->contract = contract;
        hunt->headroom =
            rank_headroom(hunt->judge.tenant, contract, request->claimant.priority, &replaced);
        vec_done(&replaced);
    }
    return usage_within(&usage, &hunt->headroom);
}

bool hunt_reclaims(const struct hunt *hunt)
{
    vec_foreach(victim, &hunt->taken)
        if (victim->by_reclaim)
            return true;
    return false;
}

bool hunt_is_lawful(struct hunt *hunt)
{
    struct usage usage = {0};
    bool reclaims = hunt_reclaims(hunt);

    vec_foreach(arrival, &hunt->arrivals)
        usage_add(&usage, quota_usage(NULL, &arrival->grant->parts), 1);
    vec_foreach(arrival, &hunt->arrivals)
        if (reclaims && !hunt_would_be_protected(hunt, arrival->grant->host->pool, usage))
            return false;
    return true;
}

static void suppose_pods_stay(const struct pointers *grants, bool stay)
{
    vec_foreach(grant, grants)
        ((struct grant *)*grant)->keeps_pods = stay && !grant_is_reserved(*grant);
}

/* Supposes the unit suspended if it can be. Else returns why not. */
static const char *try_to_suspend(const struct hunt *hunt, const struct pointers *unit)
{
    const struct cluster *cluster = hunt->whatif.cluster;
    const char *obstacle = suspension_obstacle(cluster, unit);

    if (obstacle)
        return obstacle;
    suppose_pods_stay(unit, true);
    vec_foreach(grant, unit)
        if (suspension_is_crowded(((const struct grant *)*grant)->host))
            obstacle = "its node has too many suspended claims";
    vec_foreach(arrival, &hunt->arrivals)
        if (nodefit_room(cluster, arrival->pod, arrival->grant->host, VIEW_PLANNED) != NODE_FITS)
            obstacle = SUSPENSION_PODS_IN_THE_WAY;
    suppose_pods_stay(unit, !obstacle);
    return obstacle;
}

void hunt_list_victims(struct hunt *hunt, struct decision *decision)
{
    auto_free const char **obstacles = xcalloc(hunt->taken.count, sizeof *obstacles);

    /* The dearest have the first call on what room the nodes have for pods that stay. */
    for (size_t i = hunt->taken.count; i-- > 0;) {
        struct pointers unit = grant_unit(hunt->whatif.cluster, hunt->taken.items[i].grant);

        obstacles[i] = try_to_suspend(hunt, &unit);
        vec_done(&unit);
    }
    for (size_t i = 0; i < hunt->taken.count; i++) {
        struct pointers unit = grant_unit(hunt->whatif.cluster, hunt->taken.items[i].grant);

        suppose_pods_stay(&unit, false);
        vec_foreach(grant, &unit) {
            if (!obstacles[i] && grant_is_suspended(*grant))
                continue;
            *vec_add(&decision->victims) = *grant;
            *vec_add(&decision->obstacles) = obstacles[i];
        }
        vec_done(&unit);
    }
}
