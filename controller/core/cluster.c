#include "controller/core/cluster.h"

#include "controller/core/lesson.h"
#include "controller/core/notices.h"
#include "controller/core/queue.h"
#include "lib/api/names.h"

void grant_free(struct grant *grant)
{
    assignments_done(&grant->parts);
    free(grant->gang);
    free(grant->server);
    free(grant);
}

static void tenant_free(void *pointer)
{
    struct tenant *tenant = pointer;

    vec_foreach(account, &tenant->accounts)
        vec_done(&account->refunds);
    vec_done(&tenant->accounts);
    vec_done(&tenant->budgets);
    vec_done(&tenant->grants);
    free(tenant->name);
    free(tenant);
}

static void host_free(void *pointer)
{
    struct host *host = pointer;

    vec_foreach(grant, &host->grants)
        grant_free(*grant);
    vec_done(&host->grants);
    card_settings_done(&host->settings);
    vec_done(&host->cards);
    vec_done(&host->pods);
    resources_done(&host->requested);
    map_done(&host->creditors, NULL);
    free(host->write_error);
    free(host->name);
    free(host);
}

static void history_free(void *pointer)
{
    struct history *history = pointer;

    if (!history)
        return;
    vec_foreach(refusal, &history->refusals)
        free(refusal->node);
    vec_done(&history->refusals);
    free(history->erased_from);
    free(history->scheduler_said);
    free(history->write_error);
    free(history);
}

void changes_done(struct changes *changes)
{
    map_done(&changes->hosts, NULL);
    map_done(&changes->claims, NULL);
    map_done(&changes->pods, NULL);
    map_done(&changes->gangs, NULL);
}

void cluster_done(struct cluster *cluster)
{
    pod_free(take(cluster->server_model));
    labels_done(&cluster->client_nodes);
    strings_done(&cluster->architectures);
    map_done(&cluster->lessons, lesson_free);
    map_done(&cluster->setbacks, free);
    struct map *borrowing[] = {&cluster->pods,          &cluster->claims,
                               &cluster->handles,       &cluster->namespaces,
                               &cluster->volume_claims, &cluster->volumes,
                               &cluster->residences,    &cluster->priority_classes,
                               &cluster->preempted,     &cluster->freed};
    struct multimap *indexes[] = {
        &cluster->grants_by_gang, &cluster->waiters_by_gang,    &cluster->victims,
        &cluster->pods_by_claim,  &cluster->pods_by_deployment, &cluster->grants_by_claim,
        &cluster->grants_by_pod,  &cluster->legs_by_server};

    queue_done(cluster);
    vec_done(&cluster->suspending);
    rankings_done(&cluster->rankings);
    for (size_t i = 0; i < ARRAY_SIZE(borrowing); i++)
        map_done(borrowing[i], NULL);
    for (size_t i = 0; i < ARRAY_SIZE(indexes); i++)
        multimap_done(indexes[i]);
    map_done(&cluster->hosts, host_free);
    map_done(&cluster->histories, history_free);
    map_done(&cluster->server_errors, free);
    map_done(&cluster->meters, free);
    vec_done(&cluster->pools);
    vec_done(&cluster->repellers);
    map_done(&cluster->tenants, tenant_free);
    cluster_clear_notices(cluster);
    changes_done(&cluster->undecided);
    changes_done(&cluster->unwritten);
}

void changes_mark(struct map *set, const char *key)
{
    static char present;

    if (key)
        map_put(set, key, &present);
}

void cluster_touch_host(struct cluster *cluster, const char *name)
{
    const struct host *host = map_get(&cluster->hosts, name);

    outline_touch(host ? host->outline : NULL);
    changes_mark(&cluster->undecided.hosts, name);
    changes_mark(&cluster->unwritten.hosts, name);
}

void cluster_touch_claim(struct cluster *cluster, const char *key)
{
    changes_mark(&cluster->undecided.claims, key);
    changes_mark(&cluster->unwritten.claims, key);
}

void cluster_touch_pod(struct cluster *cluster, const char *key)
{
    changes_mark(&cluster->undecided.pods, key);
    changes_mark(&cluster->unwritten.pods, key);
}

void cluster_touch_claims_of(struct cluster *cluster, const struct pod *pod)
{
    cluster_touch_claim(cluster, pod->claim);
    vec_foreach(container, &pod->gpu_containers)
        cluster_touch_claim(cluster, container->claim);
}

struct host *cluster_host(struct cluster *cluster, const char *name)
{
    struct host *host = map_get(&cluster->hosts, name);

    if (!host) {
        host = xnew(struct host);
        *host = (struct host){.name = xstrdup(name), .sending = NOT_SENDING};
        map_put(&cluster->hosts, name, host);
    }
    return host;
}

void cluster_prune_host(struct cluster *cluster, struct host *host)
{
    if (!host->node && !host->gpunode && !host->rival_slices && !host->pods.count)
        host_free(map_remove(&cluster->hosts, host->name));
}

struct tenant *cluster_tenant(struct cluster *cluster, const char *name)
{
    struct tenant *tenant = map_get(&cluster->tenants, name);

    if (!tenant) {
        tenant = xnew(struct tenant);
        tenant->name = xstrdup(name);
        map_put(&cluster->tenants, name, tenant);
    }
    return tenant;
}

void cluster_prune_tenant(struct cluster *cluster, struct tenant *tenant)
{
    if (!tenant->accounts.count && !tenant->budgets.count && !tenant->grants.count)
        tenant_free(map_remove(&cluster->tenants, tenant->name));
}

static const void *find(const struct map *objects, const char *namespace, const char *name,
                        const char *uid)
{
    auto_free char *key = xasprintf("%s/%s", namespace, name);
    const struct meta *meta = map_get(objects, key); /* the first member of every object */

    return meta && text_equal(meta->uid, uid) ? meta : NULL;
}

const struct pod *cluster_pod(const struct cluster *cluster, const char *namespace,
                              const char *name, const char *uid)
{
    return name ? find(&cluster->pods, namespace, name, uid) : NULL;
}

const struct claim *cluster_claim_of(const struct cluster *cluster,
                                     const struct assignment *assignment)
{
    const struct claim *claim =
        find(&cluster->claims, assignment->namespace, assignment->claim, assignment->claim_uid);

    /* One that has lost its owner, or gained one, is not the claim that was granted. */
    return claim && text_equal(claim->container, assignment->container) ? claim : NULL;
}

bool cluster_claim_is_gone(const struct cluster *cluster, const struct assignment *assignment)
{
    const struct claim *claim = cluster_claim_of(cluster, assignment);

    return !claim || claim->meta.deleting;
}

const struct pod *cluster_owner_of(const struct cluster *cluster, const struct claim *claim)
{
    return cluster_pod(cluster, claim->meta.namespace, claim->pod_name, claim->pod_uid);
}

const struct claim *cluster_claim_for(const struct cluster *cluster, const struct pod *pod,
                                      const struct gpu_container *container)
{
    const struct claim *claim =
        map_get(&cluster->claims, pod->claim ? pod->claim : container->claim);

    if (!claim || claim->meta.deleting)
        return NULL;
    if (pod->claim)
        return claim->container ? NULL : claim;
    bool is_its_own = text_equal(claim->pod_uid, pod->meta.uid) &&
                      text_equal(claim->pod_name, pod->meta.name) &&
                      text_equal(claim->container, container->name);
    return is_its_own ? claim : NULL;
}

const struct handle *cluster_handle_of(const struct cluster *cluster, const struct pod *pod)
{
    const struct handle *handle = map_get(&cluster->handles, pod->handle);

    return handle && text_equal(handle->owner_uid, pod->meta.uid) ? handle : NULL;
}

const struct remote_end *cluster_end_of(const struct cluster *cluster, const struct pod *pod)
{
    const struct host *host = map_get(&cluster->hosts, pod->node);
    const struct remote_end *end =
        host && host->gpunode ? remote_ends_find(&host->gpunode->inventory.ends, pod->meta.uid)
                              : NULL;

    return end && *end->key ? end : NULL;
}

const struct labels *cluster_namespace_labels(const struct cluster *cluster, const char *name)
{
    static const struct labels none;
    const struct namespace_info *namespace = map_get(&cluster->namespaces, name);

    return namespace ? &namespace->labels : &none;
}

struct history *cluster_history(struct cluster *cluster, const struct pod *pod)
{
    struct history *history = map_get(&cluster->histories, pod->meta.uid);

    if (!history) {
        history = xnew(struct history);
        map_put(&cluster->histories, pod->meta.uid, history);
    }
    return history;
}

void cluster_forget(struct cluster *cluster, const struct pod *pod)
{
    history_free(map_remove(&cluster->histories, pod->meta.uid));
}

int64_t host_compute_percent(const struct host *host)
{
    return host->pool ? host->pool->compute_percent : 100;
}

int64_t host_preemption_timeout_ms(const struct host *host)
{
    return host->pool ? host->pool->preemption_timeout_ms : POOL_DEFAULT_PREEMPTION_TIMEOUT_MS;
}

const struct card *host_card(const struct host *host, const char *uuid)
{
    vec_foreach(card, &host->cards)
        if (text_equal(card->gpu->uuid, uuid))
            return card;
    return NULL;
}

bool cluster_image_runs_on(const struct cluster *cluster, const struct node *node)
{
    return !cluster->architectures.count ||
           strings_contain(&cluster->architectures, labels_get(&node->labels, LABEL_ARCH) ?: "");
}

bool host_is_ready(const struct host *host)
{
    const struct condition *ready = conditions_find(&host->gpunode->inventory.conditions, "Ready");

    return ready && ready->status && !host->agent_is_down;
}
