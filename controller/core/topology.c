#include "controller/core/topology.h"

static void count_at(struct domains *domains, const struct node *node, int64_t pods)
{
    const char *value = labels_get(&node->labels, domains->key);
    int64_t *count = map_get(&domains->counts, value);

    if (!value)
        return;
    if (!count) {
        count = xnew(int64_t);
        map_put(&domains->counts, value, count);
    }
    *count += pods;
}

static int64_t count_of(const struct domains *domains, const struct node *node)
{
    const int64_t *count = map_get(&domains->counts, labels_get(&node->labels, domains->key));

    return count ? *count : 0;
}

static struct domains *domains_for(struct domain_list *list, const char *key)
{
    vec_foreach(domains, list)
        if (text_equal(domains->key, key))
            return domains;

    struct domains *domains = vec_add(list);
    domains->key = key;
    return domains;
}

static bool term_matches(const struct cluster *cluster, const struct affinity_term *term,
                         const struct pod *pod)
{
    return selector_matches(&term->pods, &pod->labels) &&
           (strings_contain(&term->namespaces, pod->meta.namespace) ||
            selector_matches(&term->namespace_selector,
                             cluster_namespace_labels(cluster, pod->meta.namespace)));
}

/* As in the scheduler, only a pod that meets every term attracts. */
static bool attracts(const struct cluster *cluster, const struct pod *pod, const struct pod *other)
{
    vec_foreach(term, &pod->affinity)
        if (!term_matches(cluster, term, other))
            return false;
    return true;
}

static void count_repulsion(struct topology *topology, const struct cluster *cluster,
                            const struct pod *repeller, const struct pod *other,
                            const struct node *node)
{
    vec_foreach(term, &repeller->anti_affinity)
        if (term_matches(cluster, term, other))
            count_at(domains_for(&topology->repelling, term->topology_key), node, 1);
}

static void count_neighbours(struct topology *topology, const struct cluster *cluster)
{
    const struct pod *pod = topology->pod;
    const struct host *host;

    vec_foreach(term, &pod->affinity)
        domains_for(&topology->attracting, term->topology_key);
    map_foreach(host, cursor, &cluster->hosts) {
        if (!host->node)
            continue;
        vec_foreach(other, &host->pods) {
            if (*other == pod)
                continue;
            count_repulsion(topology, cluster, pod, *other, host->node);
            if (attracts(cluster, pod, *other))
                vec_foreach(domains, &topology->attracting)
                    count_at(domains, host->node, 1);
        }
    }

    topology->first_of_its_kind = attracts(cluster, pod, pod);
    vec_foreach(domains, &topology->attracting)
        topology->first_of_its_kind &= map_count(&domains->counts) == 0;
}

static bool takes_part(const struct pod *pod, const struct spread *spread, const struct node *node)
{
    vec_foreach(each, &pod->spreads)
        if (!labels_get(&node->labels, each->topology_key))
            return false;
    if (spread->honour_taints)
        vec_foreach(taint, &node->taints)
            if (!pod_tolerates(pod, taint))
                return false;
    return !spread->honour_affinity || pod_selects(pod, node);
}

static int64_t count_peers(const struct pod *pod, const struct spread *spread,
                           const struct host *host)
{
    int64_t peers = 0;

    vec_foreach(item, &host->pods) {
        const struct pod *other = *item;
        peers += other != pod && spread->pods.count && !other->meta.deleting &&
                 text_equal(other->meta.namespace, pod->meta.namespace) &&
                 selector_matches(&spread->pods, &other->labels);
    }
    return peers;
}

static struct domains count_spread(const struct cluster *cluster, const struct pod *pod,
                                   const struct spread *spread)
{
    struct domains domains = {.key = spread->topology_key, .least = INT32_MAX};
    const struct host *host;
    const int64_t *count;

    map_foreach(host, cursor, &cluster->hosts)
        if (host->node && takes_part(pod, spread, host->node))
            count_at(&domains, host->node, count_peers(pod, spread, host));
    map_foreach(count, cursor, &domains.counts)
        if (*count < domains.least)
            domains.least = *count;
    if ((int64_t)map_count(&domains.counts) < spread->min_domains)
        domains.least = 0;
    return domains;
}

void topology_init(struct topology *topology, const struct cluster *cluster, const struct pod *pod)
{
    *topology = (struct topology){.pod = pod};
    if (pod->affinity.count || pod->anti_affinity.count)
        count_neighbours(topology, cluster);
    vec_foreach(item, &cluster->repellers) {
        const struct pod *other = *item;
        const struct host *host = map_get(&cluster->residences, other->meta.uid);

        if (host->node && other != pod)
            count_repulsion(topology, cluster, other, pod, host->node);
    }
    vec_foreach(spread, &pod->spreads)
        *vec_add(&topology->spreads) = count_spread(cluster, pod, spread);
}

static void list_done(struct domain_list *list)
{
    vec_foreach(domains, list)
        map_done(&domains->counts, free);
    vec_done(list);
}

void topology_done(struct topology *topology)
{
    list_done(&topology->attracting);
    list_done(&topology->repelling);
    list_done(&topology->spreads);
}

bool topology_attracts(const struct topology *topology, const struct node *node)
{
    vec_foreach(domains, &topology->attracting)
        if (!labels_get(&node->labels, domains->key) ||
            (count_of(domains, node) == 0 && !topology->first_of_its_kind))
            return false;
    return true;
}

bool topology_repels(const struct topology *topology, const struct node *node)
{
    vec_foreach(domains, &topology->repelling)
        if (count_of(domains, node) > 0)
            return true;
    return false;
}

bool topology_spreads(const struct topology *topology, const struct node *node)
{
    for (size_t i = 0; i < topology->spreads.count; i++) {
        const struct domains *domains = &topology->spreads.items[i];
        const struct spread *spread = &topology->pod->spreads.items[i];
        int64_t itself = selector_matches(&spread->pods, &topology->pod->labels);

        if (!labels_get(&node->labels, domains->key) ||
            count_of(domains, node) + itself - domains->least > spread->max_skew)
            return false;
    }
    return true;
}
