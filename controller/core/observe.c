#include "controller/core/observe.h"

#include "controller/core/books.h"
#include "controller/core/orders.h"
#include "controller/core/ouster.h"
#include "controller/core/pools.h"
#include "controller/core/queue.h"
#include "controller/core/quota.h"
#include "controller/core/residence.h"
#include "controller/core/server.h"
#include "lib/api/names.h"

/* Every object begins with its meta. Returns that of the one that exists. */
static const struct meta *store(struct map *objects, const void *old, const void *new)
{
    const struct meta *meta = new ? new : old;

    if (new)
        map_put(objects, meta->key, (void *)new);
    else
        map_remove(objects, meta->key);
    return meta;
}

static void index_pod(struct cluster *cluster, const struct pod *pod, bool present)
{
    struct multimap *indexes[] = {&cluster->pods_by_claim, &cluster->pods_by_deployment};

    if (!pod || !pod->handle)
        return;
    const char *keys[] = {pod->claim, pod->deployment};
    for (size_t i = 0; i < ARRAY_SIZE(indexes); i++) {
        if (keys[i] && present)
            multimap_add(indexes[i], keys[i], (void *)pod);
        else if (keys[i])
            multimap_remove(indexes[i], keys[i], pod);
    }
}

static void touch_gpu_pod(struct cluster *cluster, const struct pod *pod)
{
    cluster_touch_pod(cluster, pod->meta.key);
    cluster_touch_claims_of(cluster, pod);
    books_touch_hosts(cluster, multimap_get(&cluster->grants_by_pod, pod->meta.uid));

    const struct grant *grant =
        pod->server ? server_leg(cluster, pod->meta.key) : books_grant_of_pod(cluster, pod);
    if (grant && grant_is_remote(grant)) {
        orders_touch(cluster, grant);
        changes_mark(&cluster->unwritten.hosts, pod->node); /* it may be gone */
        if (pod->server)
            cluster_touch_host(cluster, grant->host->name); /* it may be shut out */
    }
}

static bool agent_is_down(const struct cluster *cluster, const struct host *host)
{
    if (host->node)
        vec_foreach(taint, &host->node->taints)
            if (text_equal(taint->key, TAINT_UNREACHABLE))
                return true;
    vec_foreach(item, &host->pods) {
        const struct pod *pod = *item;

        if (pod->stalled && text_equal(pod->meta.namespace, cluster->namespace) &&
            text_equal(labels_get(&pod->labels, LABEL_COMPONENT), "agent"))
            return true;
    }
    return false;
}

static void review_agent(struct cluster *cluster, struct host *host)
{
    if (!host || host->agent_is_down == agent_is_down(cluster, host))
        return;
    host->agent_is_down = !host->agent_is_down;
    books_touch_grants(cluster, host);
    observe_host(cluster, host);
}

static void note_binding(struct cluster *cluster, const struct pod *pod)
{
    const struct history *history = map_get(&cluster->histories, pod->meta.uid);

    if (history && history->allocated_ms)
        cluster->last_binding = (struct last_binding){.allocated_ms = history->allocated_ms};
}

void observe_pod(struct cluster *cluster, const struct pod *old, const struct pod *new)
{
    const struct pod *pod = (const struct pod *)store(&cluster->pods, old, new);
    bool is_binding = old && !old->node && pod->node;

    index_pod(cluster, old, false);
    index_pod(cluster, new, true);
    residence_replace(cluster, old, new);
    if (pod->handle || pod->server)
        touch_gpu_pod(cluster, pod);
    if (pod->daemon)
        review_agent(cluster, map_get(&cluster->hosts, pod->node));
    if (is_binding)
        note_binding(cluster, pod);
    if (!new || is_binding)
        cluster_forget(cluster, pod);
}

static void touch_users(struct cluster *cluster, const struct claim *claim)
{
    const struct pointers *pods = multimap_get(&cluster->pods_by_claim, claim->meta.key);
    const struct pod *owner = cluster_owner_of(cluster, claim);

    cluster_touch_pod(cluster, owner ? owner->meta.key : NULL);
    vec_foreach(pod, pods)
        cluster_touch_pod(cluster, ((const struct pod *)*pod)->meta.key);
    books_touch_hosts(cluster, multimap_get(&cluster->grants_by_claim, claim->meta.uid));

    /* The deletion of a suspended claim edits no ledger, but changes who resumes with whom. */
    const struct grant *grant = books_grant_of_claim(cluster, claim->meta.uid);
    if (grant && grant_is_suspended(grant))
        books_touch_grants(cluster, grant->host);
    if (grant)
        orders_touch(cluster, grant);
}

void observe_claim(struct cluster *cluster, const struct claim *old, const struct claim *new)
{
    const struct claim *claim = (const struct claim *)store(&cluster->claims, old, new);

    /* Most changes are our own writes of the status, which decide nothing. */
    if (old && new && old->meta.generation == new->meta.generation &&
        old->meta.deleting == new->meta.deleting &&text_equal(old->pod_uid, new->pod_uid) &&
        text_equal(old->pod_name, new->pod_name) && text_equal(old->container, new->container)) {
        changes_mark(&cluster->unwritten.claims, claim->meta.key);
        return;
    }
    cluster->rankings.claims_to_go -= !old;
    if (!new)
        map_remove(&cluster->preempted, claim->meta.uid);
    cluster_touch_claim(cluster, claim->meta.key);
    touch_users(cluster, claim);
    if (old && new) {
        touch_users(cluster, old);
        cluster->book_epoch++; /* an idle claim moves at the size that it now asks for */
    }
}

void observe_handle(struct cluster *cluster, const struct handle *old, const struct handle *new)
{
    const struct handle *handle = (const struct handle *)store(&cluster->handles, old, new);
    const struct pod *pod =
        cluster_pod(cluster, handle->meta.namespace, handle->owner_name, handle->owner_uid);

    books_touch_hosts(cluster, multimap_get(&cluster->grants_by_pod, handle->owner_uid));
    if (!pod)
        return;
    if (old && old->node && (!new || !new->node) && !pod->node) {
        struct history *history = cluster_history(cluster, pod);

        history->allocated_ms = 0;
        text_replace(&history->erased_from, old->node);
    }
    residence_update(cluster, pod);
    touch_gpu_pod(cluster, pod);
}

static int compare_pools(const void *a, const void *b)
{
    return meta_compare_age(&(*(const struct pool *const *)a)->meta,
                            &(*(const struct pool *const *)b)->meta);
}

void observe_pool(struct cluster *cluster, const struct pool *old, const struct pool *new)
{
    bool edited = !old || !new || old->meta.generation != new->meta.generation;
    struct host *host;

    pointers_remove(&cluster->pools, old);
    if (new)
        *vec_add(&cluster->pools) = (void *)new;
    vec_sort(&cluster->pools, compare_pools);

    if (old && !new)
        free(map_remove(&cluster->meters, old->meta.name));
    cluster->rules_epoch += edited;
    map_foreach(host, cursor, &cluster->hosts) {
        if (edited) {
            pools_assign(cluster, host);
            cluster_touch_host(cluster, host->name);
        } else if (host->pool == old) {
            host->pool = new;
        }
    }
}

static int compare_accounts(const void *a, const void *b)
{
    return meta_compare_age(&((const struct account *)a)->quota->meta,
                            &((const struct account *)b)->quota->meta);
}

static bool is_contract(const struct quota *quota)
{
    return quota && (quota->guarantees || quota->weight);
}

void observe_quota(struct cluster *cluster, const struct quota *old, const struct quota *new)
{
    struct tenant *tenant = cluster_tenant(cluster, (new ? new : old)->meta.namespace);
    bool edited = !old || !new || old->meta.generation != new->meta.generation;
    struct account *account = old ? quota_account(cluster, old) : vec_add(&tenant->accounts);

    cluster->rules_epoch += edited;
    vec_foreach(other, &tenant->accounts)
        other->ranked = false;
    cluster->contracts += is_contract(new) - is_contract(old);
    if (!new) {
        vec_done(&account->refunds);
        vec_remove(&tenant->accounts, (size_t)(account - tenant->accounts.items));
        cluster_prune_tenant(cluster, tenant);
        return;
    }
    account->quota = new;
    if (edited)
        quota_recount(tenant, account);
    vec_sort(&tenant->accounts, compare_accounts);
}

void observe_priority_class(struct cluster *cluster, const struct priority_class *old,
                            const struct priority_class *new)
{
    store(&cluster->priority_classes, old, new);
    cluster->rules_epoch++;
    queue_rank_again(cluster);
}

void observe_budget(struct cluster *cluster, const struct budget *old, const struct budget *new)
{
    struct tenant *tenant = cluster_tenant(cluster, (new ? new : old)->meta.namespace);

    pointers_remove(&tenant->budgets, old);
    if (new)
        *vec_add(&tenant->budgets) = (void *)new;
    vec_foreach(grant, &tenant->grants)
        if (ouster_of(*grant).cause != OUSTER_NONE)
            books_touch_grants(cluster, ((const struct grant *)*grant)->host); /* which name it */
    cluster_prune_tenant(cluster, tenant);
}

void observe_host(struct cluster *cluster, struct host *host)
{
    pools_assign(cluster, host);
    cluster->rules_epoch++;
    cluster_touch_host(cluster, host->name);
}

void observe_node(struct cluster *cluster, const struct node *old, const struct node *new)
{
    struct host *host = cluster_host(cluster, (new ? new : old)->meta.name);

    host->node = new;
    if (old && new &&node_equal(old, new))
        return;
    review_agent(cluster, host);
    observe_host(cluster, host);
    orders_touch_host(cluster, host);
}

static bool concerns_pods(const struct inventory *old, const struct inventory *new)
{
    vec_foreach(offender, &new->offenders) {
        const struct offender *known = inventory_offender(old, offender->pod_uid);

        if (!known || !text_equal(known->reason, offender->reason))
            return true;
    }
    vec_foreach(suspension, &new->suspensions)
        if (suspension->failure)
            return true;
    return old->offenders.count != new->offenders.count;
}

void observe_gpunode(struct cluster *cluster, const struct gpunode *old, const struct gpunode *new)
{
    struct host *host = cluster_host(cluster, (new ? new : old)->meta.name);

    host->gpunode = new;
    books_observe(cluster, host, !old || !new);
    if (!old || !new || !remote_ends_equal(&old->inventory.ends, &new->inventory.ends))
        orders_touch_host(cluster, host);
    if (old && new &&new->inventory.host_held_mib != old->inventory.host_held_mib) {
        cluster->book_epoch++;
        if (new->inventory.host_held_mib < old->inventory.host_held_mib)
            changes_mark(&cluster->freed, host->name);
    }

    if (old && new &&inventory_same_cards(&old->inventory, &new->inventory)) {
        if (concerns_pods(&old->inventory, &new->inventory))
            books_touch_grants(cluster, host);
        cluster_touch_host(cluster, host->name);
        return;
    }
    books_touch_grants(cluster, host);
    observe_host(cluster, host);
}

void observe_rival_slice(struct cluster *cluster, const struct reference *old,
                         const struct reference *new)
{
    const struct reference *slice = new ? new : old; /* a slice cannot change its node */

    if (!slice->target || (old && new))
        return;
    struct host *host = cluster_host(cluster, slice->target);
    host->rival_slices += new ? 1 : -1;
    observe_host(cluster, host);
}

void observe_namespace(struct cluster *cluster, const struct namespace_info *old,
                       const struct namespace_info *new)
{
    store(&cluster->namespaces, old, new);
    if (new && (!old || !labels_equal(&old->labels, &new->labels)))
        vec_foreach(pool, &cluster->pools)
            cluster->rules_epoch += ((const struct pool *)*pool)->namespaces.count > 0;
}

void observe_volume(struct cluster *cluster, const struct volume *old, const struct volume *new)
{
    store(&cluster->volumes, old, new);
    cluster->pods_epoch++;
}

void observe_volume_claim(struct cluster *cluster, const struct reference *old,
                          const struct reference *new)
{
    store(&cluster->volume_claims, old, new);
    cluster->pods_epoch++;
}
