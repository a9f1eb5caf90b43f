#include "controller/core/scaling.h"

#include <inttypes.h>

#include "controller/core/setback.h"
#include "lib/api/extremes.h"
#include "lib/api/names.h"

static const struct patience patience = {.first_ms = 60000, .longest_ms = 3600000};

/* Of a node's name, what leaves room for the rest in a pod's. */
#define MAX_STEM_LENGTH 200

struct draft {
    struct cluster *cluster;
    int64_t now_ms;
    struct pointers pods; /* all that exist */
    struct map kept;      /* by key */
    struct scaling scaling;
};

static void add_chore(struct draft *draft, const char *key, struct chore chore)
{
    struct chore *copy = xnew(struct chore);

    *copy = chore;
    map_put(&draft->scaling.chores, key, copy);
}

/* An anchor would only be in the way of whoever empties or replaces it. */
static bool is_being_emptied(const struct node *node)
{
    static const char *const keys[] = {TAINT_CORDONED, TAINT_UNREACHABLE,
                                       "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"};

    vec_foreach(taint, &node->taints)
        for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
            if (text_equal(taint->key, keys[i]))
                return true;
    return node->meta.deleting;
}

static bool needs_anchor(const struct cluster *cluster, const struct host *host,
                         const struct purchases *purchases)
{
    if (!host->node || !host->cards.count || is_being_emptied(host->node) ||
        !cluster_image_runs_on(cluster, host->node))
        return false;
    vec_foreach(purchase, purchases)
        if (purchase->nodes && node_type_includes(purchase->type, host->node))
            return true;
    return host->grants.count > 0;
}

static char *anchor_key(const struct node *node)
{
    size_t length = strnlen(node->meta.name, MAX_STEM_LENGTH);

    while (strchr("-.", node->meta.name[length - 1]))
        length--;
    return xasprintf(AUTOSCALING_NAMESPACE "/anchor-%.*s-%.8s", (int)length, node->meta.name,
                     node->meta.uid);
}

static void wake_at(struct draft *draft, int64_t when_ms)
{
    if (when_ms)
        draft->scaling.retry_ms = smaller(draft->scaling.retry_ms ?: when_ms, when_ms);
}

static void keep(struct draft *draft, const struct pod *pod)
{
    if (pod->ended) {
        int64_t due_ms = setback_note(draft->cluster, pod, patience, draft->now_ms);

        if (draft->now_ms >= due_ms)
            return;
        wake_at(draft, due_ms);
    }
    changes_mark(&draft->kept, pod->meta.key);
}

static bool is_at_pod_limit(const struct host *host)
{
    return resources_get(&host->requested, "pods") >=
           resources_get(&host->node->allocatable, "pods");
}

static void plan_anchor(struct draft *draft, const struct host *host)
{
    auto_free char *key = anchor_key(host->node);
    const struct pod *pod = map_get(&draft->cluster->pods, key);

    if (pod && pod->ended && is_at_pod_limit(host))
        changes_mark(&draft->kept, key); /* the next would fail too, until a pod leaves */
    else if (pod)
        keep(draft, pod);
    else
        add_chore(draft, key, (struct chore){CHORE_ADD_ANCHOR, .node = xstrdup(host->name)});
}

/* Until then, a new stand-in would take a node that is there already. */
static bool is_fenced(const struct draft *draft, const struct node_type *type)
{
    const struct chore *chore;

    map_foreach(chore, cursor, &draft->scaling.chores) {
        const struct host *host = map_get(&draft->cluster->hosts, chore->node);

        if (host && node_type_includes(type, host->node))
            return false;
    }
    return true;
}

static bool has_arrived(const struct cluster *cluster, const struct pod *stand_in)
{
    const struct host *host = map_get(&cluster->hosts, stand_in->node);

    return host && (host->cards.count || !host->node || is_being_emptied(host->node));
}

/* Keeps up to `wanted` of those that are on a starting node, or of those that wait for one. Returns
 * how many more are wanted. */
static int64_t keep_stand_ins(struct draft *draft, const char *prefix, bool bound, int64_t wanted)
{
    vec_foreach(item, &draft->pods) {
        const struct pod *pod = *item;

        if (wanted && text_starts_with(pod->meta.key, prefix) && (pod->node != NULL) == bound &&
            !pod->meta.deleting && !has_arrived(draft->cluster, pod)) {
            keep(draft, pod);
            wanted--;
        }
    }
    return wanted;
}

static void plan_stand_ins(struct draft *draft, const struct purchase *purchase)
{
    auto_free char *prefix = xasprintf(AUTOSCALING_NAMESPACE "/new-%s-", purchase->type->id);
    int64_t lacking = keep_stand_ins(draft, prefix, true, purchase->nodes);

    lacking = keep_stand_ins(draft, prefix, false, lacking);
    if (!is_fenced(draft, purchase->type))
        return;
    for (int64_t number = 0; lacking; number++) {
        auto_free char *key = xasprintf("%s%" PRId64, prefix, number);

        if (map_get(&draft->cluster->pods, key))
            continue;
        add_chore(draft, key, (struct chore){CHORE_ADD_STAND_IN, .type = purchase->type});
        lacking--;
    }
}

static void plan_deletions(struct draft *draft)
{
    vec_foreach(item, &draft->pods) {
        const struct pod *pod = *item;
        struct chore chore = {.kind = CHORE_DELETE};

        text_copy(chore.uid, sizeof chore.uid, pod->meta.uid);
        if (!pod->meta.deleting && !map_get(&draft->kept, pod->meta.key))
            add_chore(draft, pod->meta.key, chore);
    }
}

struct scaling scaling_plan(struct cluster *cluster, const struct purchases *purchases,
                            int64_t now_ms)
{
    struct draft draft = {.cluster = cluster, .now_ms = now_ms};
    const struct host *host;
    struct pod *pod;

    setbacks_expire(cluster, now_ms);
    map_foreach(pod, cursor, &cluster->pods)
        if (pod_is_for_autoscalers(pod))
            *vec_add(&draft.pods) = pod;
    map_foreach(host, cursor, &cluster->hosts)
        if (needs_anchor(cluster, host, purchases))
            plan_anchor(&draft, host);
    vec_foreach(purchase, purchases) {
        plan_stand_ins(&draft, purchase);
        wake_at(&draft, purchase->retry_ms);
    }
    plan_deletions(&draft);
    vec_done(&draft.pods);
    map_done(&draft.kept, NULL);
    return draft.scaling;
}

static void chore_free(void *pointer)
{
    struct chore *chore = pointer;

    if (!chore)
        return;
    free(chore->node);
    free(chore);
}

void scaling_forget(struct scaling *scaling, const char *key)
{
    chore_free(map_remove(&scaling->chores, key));
}

void scaling_done(struct scaling *scaling)
{
    map_done(&scaling->chores, chore_free);
}
