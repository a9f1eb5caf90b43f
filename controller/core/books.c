#include "controller/core/books.h"

#include "controller/core/observe.h"
#include "controller/core/orders.h"
#include "controller/core/quota.h"
#include "controller/core/refund.h"
#include "controller/core/residence.h"

static void index_set(struct multimap *index, const char *uid, struct grant *grant, bool present)
{
    multimap_remove(index, uid, grant); /* the parts of an inline grant all name the same pod */
    if (present)
        multimap_add(index, uid, grant);
}

static void charge_card(const struct grant *grant, struct card *card, int sign)
{
    struct booking booked = ledger_booking(&grant->parts, card->gpu->uuid);
    struct booking planned = grant_plan(grant, card->gpu->uuid);

    booking_add(&card->booked, &booked, sign);
    booking_add(&card->planned, &planned, sign);
}

void books_charge(const struct grant *grant, int sign)
{
    vec_foreach(card, &grant->host->cards)
        if (grant_is_on(grant, card->gpu->uuid))
            charge_card(grant, card, sign);
    quota_charge(grant, sign);
    outline_touch(grant->host->outline);
}

/* `sign` is 1 to enter a grant and -1 to strike it out. */
static void enter(struct cluster *cluster, struct grant *grant, int sign)
{
    const struct preemption *preemption = &grant->parts.items->preemption;

    books_charge(grant, sign);
    vec_foreach(account, &grant->tenant->accounts)
        account->ranked = false;
    if (sign > 0) {
        *vec_add(&grant->host->grants) = grant;
        *vec_add(&grant->tenant->grants) = grant;
    } else {
        pointers_remove(&grant->host->grants, grant);
        pointers_remove(&grant->tenant->grants, grant);
    }
    if (grant_is_movable(grant)) {
        grant->host->movable += sign;
        cluster->movable += sign;
    }
    if (grant->gang)
        index_set(&cluster->grants_by_gang, grant->gang, grant, sign > 0);
    if (grant->server)
        index_set(&cluster->legs_by_server, grant->server, grant, sign > 0);
    if (preemption->since_ms)
        index_set(&cluster->victims, preemption->by_claim_uid, grant, sign > 0);
    if (grant->keeps_pods && sign > 0)
        *vec_add(&cluster->suspending) = grant;
    else if (grant->keeps_pods)
        pointers_remove(&cluster->suspending, grant);
    vec_foreach(part, &grant->parts) {
        index_set(&cluster->grants_by_claim, part->claim_uid, grant, sign > 0);
        if (grant_follows(grant))
            continue;
        vec_foreach(holder, &part->holders)
            index_set(&cluster->grants_by_pod, holder->pod_uid, grant, sign > 0);
    }
}

void books_touch_hosts(struct cluster *cluster, const struct pointers *grants)
{
    vec_foreach(grant, grants)
        cluster_touch_host(cluster, ((const struct grant *)*grant)->host->name);
}

static void touch_own(struct cluster *cluster, const struct grant *grant)
{
    orders_touch(cluster, grant);
    vec_foreach(part, &grant->parts) {
        const struct claim *claim = cluster_claim_of(cluster, part);

        cluster_touch_claim(cluster, claim ? claim->meta.key : NULL);
        books_touch_hosts(cluster, multimap_get(&cluster->grants_by_claim, part->claim_uid));
        vec_foreach(holder, &part->holders) {
            const struct pod *pod =
                cluster_pod(cluster, part->namespace, holder->pod, holder->pod_uid);
            if (!pod)
                continue;
            residence_update(cluster, pod);
            cluster_touch_pod(cluster, pod->meta.key);
            books_touch_hosts(cluster, multimap_get(&cluster->grants_by_pod, pod->meta.uid));
        }
    }
}

static void touch_with_victims(struct cluster *cluster, const struct grant *grant)
{
    touch_own(cluster, grant);
    vec_foreach(part, &grant->parts) {
        const struct pointers *victims = multimap_get(&cluster->victims, part->claim_uid);

        vec_foreach(victim, victims)
            touch_own(cluster, *victim);
    }
}

static void touch_parties(struct cluster *cluster, const struct grant *grant)
{
    touch_with_victims(cluster, grant);
    changes_mark(&cluster->undecided.gangs, grant->gang);
}

void books_touch_gang(struct cluster *cluster, const char *gang)
{
    const struct pointers *members = multimap_get(&cluster->grants_by_gang, gang);

    vec_foreach(member, members)
        touch_with_victims(cluster, *member);
}

static bool is_less(struct booking after, struct booking before)
{
    return after.memory_mib < before.memory_mib || after.firm_mib < before.firm_mib ||
           after.compute < before.compute || after.physical < before.physical ||
           after.virtual < before.virtual;
}

/* A lower priority counts too: it is room for those who may preempt. So does becoming movable. */
static bool frees_room(const struct grant *old, const struct grant *new)
{
    if (!new || old->host != new->host ||
        new->parts.items->own_priority < old->parts.items->own_priority ||
        (grant_is_movable(new) && !grant_is_movable(old)))
        return true;
    vec_foreach(card, &old->host->cards) {
        const char *uuid = card->gpu->uuid;

        if (is_less(ledger_booking(&new->parts, uuid), ledger_booking(&old->parts, uuid)) ||
            is_less(grant_plan(new, uuid), grant_plan(old, uuid)))
            return true;
    }
    return false;
}

static void note_edit(struct cluster *cluster, struct host *host)
{
    host->revision++;
    cluster->book_epoch++;
    cluster_touch_host(cluster, host->name);
}

void books_replace(struct cluster *cluster, struct grant *old, struct host *host,
                   struct assignments *parts)
{
    struct grant *new = parts->count ? grant_new(cluster, host, parts) : NULL;

    if (old) {
        if (frees_room(old, new))
            changes_mark(&cluster->freed, old->host->name);
        enter(cluster, old, -1);
        note_edit(cluster, old->host);
    }
    if (new) {
        note_edit(cluster, host);
        new->revision = host->revision;
        enter(cluster, new, 1);
        touch_parties(cluster, new);
    }
    if (old) {
        refund_defer(old, new);
        touch_parties(cluster, old);
        cluster_prune_tenant(cluster, old->tenant);
        grant_free(old);
    }
    assignments_done(parts);
}

static void copy_settings_to_cards(struct host *host)
{
    vec_foreach(card, &host->cards)
        card->setting = card_settings_get(&host->settings, card->gpu->uuid);
}

void books_set_settings(struct cluster *cluster, struct host *host,
                        const struct card_settings *settings)
{
    if (card_settings_equal(settings, &host->settings))
        return;
    card_settings_done(&host->settings);
    vec_foreach(card, settings)
        card_settings_add(&host->settings, card->uuid, card->setting);
    copy_settings_to_cards(host);
    note_edit(cluster, host);
    host->settings_revision = host->revision;
    books_touch_grants(cluster, host);
    observe_host(cluster, host);
}

bool books_settings_are_committed(const struct host *host)
{
    return host->settings_revision <= host->committed;
}

static void set_write_error(struct host *host, const char *message)
{
    text_replace(&host->write_error, message);
    outline_touch(host->outline);
}

/* The agent may have answered this generation before we knew it as stored, so a review is due. */
static void note_stored(struct cluster *cluster, struct host *host, int64_t generation,
                        int64_t revision)
{
    host->generation = generation;
    host->committed = revision;
    host->sending = NOT_SENDING;
    set_write_error(host, NULL);
    refund_pay(cluster, host);
    cluster_touch_host(cluster, host->name);
}

static void load(struct cluster *cluster, struct host *host)
{
    static const struct gpunode none;
    const struct gpunode *gpunode = host->gpunode ? host->gpunode : &none;
    const struct assignments *stored = &gpunode->assignments;
    struct assignments parts = {0};

    while (host->grants.count)
        books_replace(cluster, host->grants.items[host->grants.count - 1], host, &parts);
    for (size_t i = 0; i < stored->count; i++) {
        const struct assignment *assignment = &stored->items[i];

        *vec_add(&parts) = assignment_copy(assignment);
        if (i + 1 == stored->count || !text_equal(assignment->grant, assignment[1].grant))
            books_replace(cluster, NULL, host, &parts);
    }
    books_set_settings(cluster, host, &gpunode->settings);
    note_stored(cluster, host, gpunode->meta.generation, host->revision);
}

static void load_if_overtaken(struct cluster *cluster, struct host *host)
{
    /* While a write is out, a newer generation may be that write. */
    if (host->sending == NOT_SENDING && host->gpunode &&
        host->gpunode->meta.generation > host->generation)
        load(cluster, host);
}

static void count_cards(struct host *host)
{
    vec_done(&host->cards);
    if (!host->gpunode)
        return;
    vec_foreach(gpu, &host->gpunode->inventory.gpus) {
        struct card *card = vec_add(&host->cards);

        card->gpu = gpu;
        vec_foreach(grant, &host->grants)
            charge_card(*grant, card, 1);
    }
    copy_settings_to_cards(host);
}

void books_observe(struct cluster *cluster, struct host *host, bool another_object)
{
    count_cards(host);
    if (another_object)
        load(cluster, host);
    else
        load_if_overtaken(cluster, host);
}

void books_begin_write(struct host *host)
{
    host->sending = host->revision;
    vec_foreach(grant, &host->grants) {
        vec_foreach(part, &((struct grant *)*grant)->parts) {
            if (assignment_is_shrinking(part) && !part->shrunk_generation)
                part->shrunk_generation = host->generation + 1;
            if (assignment_is_to_suspend(part) && !part->suspend_generation)
                part->suspend_generation = host->generation + 1;
        }
    }
    vec_foreach(card, &host->settings)
        if (card->setting.step == SWITCH_CONFIRMING && !card->setting.emptied_generation)
            card->setting.emptied_generation = host->generation + 1;
    copy_settings_to_cards(host);
}

void books_touch_grants(struct cluster *cluster, const struct host *host)
{
    vec_foreach(grant, &host->grants)
        touch_parties(cluster, *grant);
}

static void touch_uncommitted(struct cluster *cluster, const struct host *host)
{
    vec_foreach(grant, &host->grants)
        if (!grant_is_committed(*grant) || !books_settings_are_committed(host))
            touch_parties(cluster, *grant);
}

void books_commit(struct cluster *cluster, struct host *host, int64_t generation)
{
    if (host->sending == NOT_SENDING)
        return; /* the GPUNode was replaced meanwhile */
    touch_uncommitted(cluster, host);
    note_stored(cluster, host, generation, host->sending);
    load_if_overtaken(cluster, host);
}

/* Whether or not the write happened, trying it again is safe: if it did, the swap fails until the
 * watch brings the result. */
void books_fail_write(struct cluster *cluster, struct host *host, const char *message)
{
    host->sending = NOT_SENDING;
    if (!text_equal(host->write_error, message))
        touch_uncommitted(cluster, host);
    set_write_error(host, message);
    load_if_overtaken(cluster, host);
}

/* First one on `node`, then one in use, then the newer. */
static bool counts_before(const struct grant *a, const struct grant *b, const char *node)
{
    if (text_equal(grant_place(a), node) != text_equal(grant_place(b), node))
        return text_equal(grant_place(a), node);
    if (grant_has_holders(a) != grant_has_holders(b))
        return grant_has_holders(a);
    if (a->parts.items->bound_ms != b->parts.items->bound_ms)
        return a->parts.items->bound_ms > b->parts.items->bound_ms;
    return strcmp(a->parts.items->grant, b->parts.items->grant) > 0;
}

static struct grant *pick(const struct pointers *grants, const char *node)
{
    struct grant *best = NULL;

    vec_foreach(grant, grants)
        if (!grant_follows(*grant) && (!best || counts_before(*grant, best, node)))
            best = *grant;
    return best;
}

struct grant *books_grant_of_claim(const struct cluster *cluster, const char *claim_uid)
{
    return pick(multimap_get(&cluster->grants_by_claim, claim_uid), NULL);
}

struct grant *books_grant_of_pod(const struct cluster *cluster, const struct pod *pod)
{
    const struct handle *handle = cluster_handle_of(cluster, pod);
    const char *allocated = handle ? handle->node : NULL;

    return pick(multimap_get(&cluster->grants_by_pod, pod->meta.uid),
                pod->node && !handle_is_remote(handle) ? pod->node : allocated);
}
