#include "controller/core/invariants_testing.h"

#include "controller/core/books.h"
#include "controller/core/decide.h"
#include "controller/core/hold.h"
#include "controller/core/hostmem.h"
#include "controller/core/ouster.h"
#include "controller/core/overrides.h"
#include "controller/core/resume.h"
#include "controller/core/server.h"
#include "lib/api/extremes.h"

/* The running sums equal a fresh count, and that is within the card, now and as planned. */
static void check_cards(struct inspection *inspection, const struct host *host)
{
    struct assignments all = {0}, staying = {0};
    int64_t spill_mib = 0;

    vec_foreach(item, &host->grants) {
        const struct grant *grant = *item;

        assert_int_equal(grant->leaving, grant->parts.items->preemption.since_ms != 0);
        vec_foreach(part, &grant->parts) {
            *vec_add(&all) = *part;
            if (!grant->leaving)
                *vec_add(&staying) = *part;
        }
    }
    vec_foreach(card, &host->cards) {
        struct booking booked = ledger_booking(&all, card->gpu->uuid);
        struct booking planned = ledger_plan(&staying, card->gpu->uuid);
        struct booking stored = ledger_booking(&host->gpunode->assignments, card->gpu->uuid);

        spill_mib += booking_spill_mib(&booked, card->gpu);
        assert_memory_equal(&booked, &card->booked, sizeof booked);
        assert_memory_equal(&planned, &card->planned, sizeof planned);
        assert_int_equal(booking_fit(&booked, card->gpu, 100, inspection->memory_percent),
                         CARD_FITS);
        assert_int_equal(booking_fit(&planned, card->gpu, 100, inspection->memory_percent),
                         CARD_FITS);
        assert_int_equal(booking_fit(&stored, card->gpu, 100, inspection->memory_percent),
                         CARD_FITS);
    }
    assert_in_range(ledger_spill_mib(&all, &host->gpunode->inventory), 0, hostmem_budget_mib(host));
    assert_in_range(spill_mib, 0, hostmem_budget_mib(host));
    inspection->spills += spill_mib > 0;
    vec_done(&all);
    vec_done(&staying);
}

/* The stored settings are what the pool orders, and a card that carries a mode which it is not kept
 * for is closed. */
static void check_settings(struct inspection *inspection, const struct host *host)
{
    int64_t movable = 0;

    assert_true(card_settings_equal(&host->settings, &host->gpunode->settings));
    vec_foreach(card, &host->cards) {
        struct setting ordered = overrides_order(host, card->gpu);
        int64_t misfits = ordered.kept_for == MODE_PHYSICAL  ? card->booked.virtual
                          : ordered.kept_for == MODE_VIRTUAL ? card->booked.physical
                                                             : 0;

        assert_int_equal(card->setting.state, ordered.state);
        assert_int_equal(card->setting.kept_for, ordered.kept_for);
        assert_int_equal(card->setting.lost_ms != 0, card->gpu->lost);
        assert_int_equal(card->setting.step == SWITCH_EMPTYING, misfits > 0);
        if (card->setting.step == SWITCH_CONFIRMING) {
            assert_int_equal(card->booked.physical + card->booked.virtual, 0);
            inspection->switches++;
        }
    }
    vec_foreach(grant, &host->grants)
        movable += grant_is_movable(*grant);
    assert_int_equal(host->movable, movable);
}

/* In this step. */
static bool has_resumed(const struct world *world, const struct grant *grant)
{
    auto_free char *event =
        xasprintf("%s/%s Resumed", grant->tenant->name, grant->parts.items->claim);

    return strstr(buffer_text(&world->events), event) != NULL;
}

/* A closed card has no newcomer and no reservation, and only a budget keeps a claim on one that it
 * must leave. */
static void check_grant(struct inspection *inspection, const struct world *world,
                        const struct grant *grant)
{
    vec_foreach(card, &grant->host->cards)
        if (grant_is_on(grant, card->gpu->uuid) && !card_is_open(grant->host, card))
            assert_true(!grant_is_reserved(grant) &&
                        (grant->parts.items->bound_ms < inspection->step_began_ms ||
                         has_resumed(world, grant)));
    if (grant_is_suspended(grant) || grant->keeps_pods)
        assert_true(grant_is_suspendable(grant) && (grant->keeps_pods || grant_has_holders(grant)));
    if (ouster_of(grant).cause != OUSTER_NONE) {
        assert_true(grant_is_reserved(grant) ||
                    (world->evictions_refused && grant_has_holders(grant)));
        inspection->ousters++;
    }
}

static void check_node(const struct host *host)
{
    int64_t all = 0, bound = 0;

    vec_foreach(item, &host->pods) {
        const struct pod *pod = *item;

        all += resources_get(&pod->requests, "cpu");
        bound += pod->node ? resources_get(&pod->requests, "cpu") : 0;
    }
    assert_int_equal(resources_get(&host->requested, "cpu"), all);
    assert_in_range(bound, 0, 8000);
}

static void check_quotas(const struct tenant *tenant)
{
    vec_foreach(account, &tenant->accounts) {
        struct account fresh = *account;

        quota_recount(tenant, &fresh);
        assert_memory_equal(&fresh.used, &account->used, sizeof fresh.used);
        assert_memory_equal(&fresh.planned, &account->planned, sizeof fresh.planned);
        assert_true(usage_within(&fresh.used, &account->quota->max));
        assert_true(usage_within(&fresh.planned, &account->quota->max));
    }
}

static void check_pod(const struct cluster *cluster, const struct pod *pod)
{
    const struct grant *grant = books_grant_of_pod(cluster, pod);
    const struct handle *handle = cluster_handle_of(cluster, pod);

    if (pod->server) {
        assert_true(grant_has_holders(server_leg(cluster, pod->meta.key)));
        return;
    }
    assert_in_range(multimap_get(&cluster->grants_by_pod, pod->meta.uid)->count, 0, 1);
    if (handle && handle->node)
        assert_string_equal(handle->node,
                            grant && !grant_is_reserved(grant) ? grant_place(grant) : "no grant");
    if (!grant || grant_is_reserved(grant))
        assert_non_null(queue_wait_of_pod(cluster, pod));
    else if (grant->parts.items->state == ASSIGNMENT_BOUND)
        assert_true(handle && handle->node);
}

static void check_client(const struct grant *lead, const struct holder *holder, int64_t cards)
{
    const struct pod *pod =
        cluster_pod(lead->cluster, lead->tenant->name, holder->pod, holder->pod_uid);
    const struct host *host = map_get(&lead->cluster->hosts, pod->node);

    if (!host || !servers_are_ready(lead))
        return;
    const struct client_order *order =
        remote_find_client(&host->gpunode->orders, pod->meta.namespace, holder->handle);
    assert_null(order->waits);
    vec_foreach(server, &order->servers)
        cards -= (int64_t)server->gpus.count;
    assert_int_equal(cards, 0);
}

/* They are whole, agree, have distinct cards of the right models, and serve just their pods. */
static void check_legs(struct inspection *inspection, const struct grant *lead,
                       const struct claim *claim)
{
    const struct assignment *first = lead->parts.items;
    auto_legs struct legs legs = legs_held(lead);
    auto_strings struct strings cards = {0};

    vec_foreach(leg, &legs) {
        const struct assignment *part = (*leg)->parts.items;

        assert_false(leg_is_stranded(*leg));
        assert_int_equal(part->state, first->state);
        assert_int_equal(part->holders.count, first->holders.count);
        assert_int_equal(part->leg.first, cards.count);
        assert_int_equal(server_of(*leg) != NULL, part->holders.count && !grant_is_reserved(*leg) &&
                                                      !server_is_shut_out(*leg));
        vec_foreach(allocation, &part->allocations) {
            assert_false(strings_contain(&cards, allocation->gpu));
            assert_true(part->leg.mixed ||
                        text_equal(allocation->model, first->allocations.items->model));
            strings_add(&cards, allocation->gpu);
        }
        inspection->extensions += !text_equal(part->grant, first->grant);
    }
    inspection->spans += legs.count > 1;
    if ((int64_t)cards.count != claim_spec_count(&claim->spec) && first->state == ASSIGNMENT_BOUND)
        assert_non_null(queue_wait_of_claim(lead->cluster, claim));
    vec_foreach(holder, &first->holders)
        if (!grant_is_reserved(lead))
            check_client(lead, holder,
                         smaller((int64_t)cards.count, claim_spec_count(&claim->spec)));
}

static void check_claim(struct inspection *inspection, const struct cluster *cluster,
                        const struct claim *claim)
{
    size_t grants = multimap_get(&cluster->grants_by_claim, claim->meta.uid)->count;
    const struct grant *grant = books_grant_of_claim(cluster, claim->meta.uid);
    auto_legs struct legs legs = grant ? legs_all(grant) : (struct legs){0};

    assert_int_equal(grants, legs.count);
    assert_true(grants || queue_wait_of_claim(cluster, claim));
    if (grant && grant_is_remote(grant))
        check_legs(inspection, grant, claim);
    if (grant && grant_is_suspended(grant) && !grant->leaving &&
        !grant_lost_a_claim(cluster, grant))
        assert_non_null(queue_wait_of_claim(cluster, resume_lead(cluster, grant)));
}

/* The queue tries only some waiters after a change. A try of every one must find nothing more. */
static void check_waiter(struct world *world, struct waiter *waiter)
{
    struct cluster *cluster = &world->cluster;
    struct usage capacity = order_capacity(cluster);
    struct pointers party = decide_party(cluster, waiter);
    auto_cleanup(decision_done) struct decision decision = {0};
    auto_whatif struct whatif holds = {.cluster = cluster};

    hold_suppose(&holds, party.items[0], &capacity);
    decide(cluster, &party, AIM_GRANT, world->now_ms, &decision);
    vec_done(&party);
    if (decision.plans.count || decision.moves.count)
        fail_msg("%s could be served with %zu victims, and waits: %s", waiter->key,
                 decision.victims.count, waiter->wait.message);
}

/* The index is a cache. Its outlines must be as if drawn now, and hide no node that has room. */
static void check_ranking(struct cluster *cluster, const struct claim *claim)
{
    const struct pod *pod = claim->container ? cluster_owner_of(cluster, claim) : NULL;
    const struct ranking *ranking = ranking_for(cluster, claim, pod);
    struct rankings *rankings = &cluster->rankings;
    struct need need = {claim, STAGE_ALWAYS};
    struct demand demand = {.needs = {&need, 1}, .pod = pod};
    auto_cleanup(trial_done) struct trial trial;
    bool is_resident = pod && map_get(&cluster->residences, pod->meta.uid);

    trial_init(&trial, cluster, &demand);
    for (size_t i = 0; i < rankings->outlines.count; i++) {
        struct outline *outline = &rankings->outlines.items[i];

        outline_refresh(outline, &rankings->mix);
        assert_int_equal(outline->waste, packing_waste(&rankings->mix, outline));
        assert_int_equal(ranking->merits[i],
                         packing_merit(&rankings->mix, outline, &ranking->shape, NULL));
        if (!is_resident && trial_run(&trial, outline->host, LEVEL_ROOM) &&
            nodefit_room(cluster, pod, outline->host, VIEW_NOW) == NODE_FITS)
            assert_int_not_equal(ranking->merits[i], MERIT_NONE);
    }
}

static int count_members(const struct cluster *cluster, const char *gang,
                         enum assignment_state state)
{
    const struct pointers *members = multimap_get(&cluster->grants_by_gang, gang);
    int count = 0;

    vec_foreach(member, members)
        count += ((const struct grant *)*member)->parts.items->state == state;
    return count;
}

static const char *const gangs[INSPECTED_GANGS] = {"ns/claims", "ns/pods", "capped/claims",
                                                   "capped/pods"};

/* A gang may lose members to their own deletion. But it starts whole, on distinct cards. */
static void check_gang(struct inspection *inspection, const struct world *world, const char *gang,
                       int *running)
{
    const struct cluster *cluster = &world->cluster;
    const struct pointers *members = multimap_get(&cluster->grants_by_gang, gang);
    int bound = count_members(cluster, gang, ASSIGNMENT_BOUND);

    vec_foreach(item, members) {
        const struct assignment *member = ((const struct grant *)*item)->parts.items;

        if (member->state == ASSIGNMENT_BOUND && member->bound_ms >= inspection->step_began_ms)
            assert_true(*running > 0 || bound > 1 || has_resumed(world, *item));
    }
    *running = bound;
    vec_foreach(a, members) {
        for (void *const *b = members->items; b < a; b++) {
            const struct grant *first = *a, *second = *b;

            if (first->leaving != second->leaving) {
                const struct grant *staying = first->leaving ? second : first,
                                   *going = first->leaving ? first : second;
                assert_true(staying->parts.items->bound_ms >=
                            going->parts.items->preemption.since_ms);
            } else if (!first->leaving) {
                vec_foreach(allocation, &first->parts.items->allocations)
                    assert_false(grant_is_on(second, allocation->gpu));
            }
        }
    }
}

void inspect(struct inspection *inspection, struct world *world)
{
    const struct cluster *cluster = &world->cluster;
    const struct tenant *tenant;
    const struct host *host;
    const struct pod *pod;
    const struct claim *claim;
    struct waiter *waiter;

    map_foreach(tenant, cursor, &cluster->tenants)
        check_quotas(tenant);
    map_foreach(host, cursor, &cluster->hosts) {
        check_cards(inspection, host);
        check_settings(inspection, host);
        vec_foreach(grant, &host->grants)
            check_grant(inspection, world, *grant);
        check_node(host);
    }
    map_foreach(pod, cursor, &cluster->pods)
        check_pod(cluster, pod);
    map_foreach(claim, cursor, &cluster->claims) {
        check_claim(inspection, cluster, claim);
        check_ranking(&world->cluster, claim);
    }
    for (size_t i = 0; i < ARRAY_SIZE(gangs); i++)
        check_gang(inspection, world, gangs[i], &inspection->running[i]);
    map_foreach(waiter, cursor, &cluster->waiting_claims)
        check_waiter(world, waiter);
    map_foreach(waiter, cursor, &cluster->waiting_pods)
        check_waiter(world, waiter);
}
