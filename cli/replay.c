#include "cli/replay.h"

#include "cli/objects.h"
#include "controller/core/books.h"
#include "controller/core/nodefit.h"
#include "controller/core/observe.h"
#include "controller/core/place.h"
#include "lib/base/clock.h"

/* The cluster, and the objects that it borrows. */
struct stage {
    struct cluster cluster;
    struct pool *pool;
    struct pointers nodes, gpunodes, pods, claims;
    struct pointers plain_hosts; /* those without GPUs */
    struct outcome outcome;
};

static void *keep(struct pointers *owner, void *object)
{
    *vec_add(owner) = object;
    return object;
}

static void stage_done(struct stage *stage)
{
    cluster_done(&stage->cluster);
    pool_free(stage->pool);
    vec_foreach(node, &stage->nodes)
        node_free(*node);
    vec_foreach(gpunode, &stage->gpunodes)
        gpunode_free(*gpunode);
    vec_foreach(pod, &stage->pods)
        pod_free(*pod);
    vec_foreach(claim, &stage->claims)
        claim_free(*claim);

    struct pointers *lists[] = {&stage->nodes, &stage->gpunodes, &stage->pods, &stage->claims,
                                &stage->plain_hosts};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        vec_done(lists[i]);
}

static void add_node(struct stage *stage, const struct trace_node *row)
{
    size_t number = stage->nodes.count;
    const struct node *node = keep(&stage->nodes, objects_node(row, number));

    observe_node(&stage->cluster, NULL, node);
    if (row->gpus)
        observe_gpunode(&stage->cluster, NULL,
                        keep(&stage->gpunodes, objects_gpunode(row, number)));
    else
        keep(&stage->plain_hosts, cluster_host(&stage->cluster, node->meta.name));
    stage->outcome.capacity += row->gpus * MILLI_PER_GPU;
}

static merit verify_room(struct host *host, merit estimate, void *pod)
{
    return nodefit_room(NULL, pod, host, VIEW_NOW) == NODE_FITS ? estimate : MERIT_NONE;
}

/* In a cluster, the scheduler places such a pod. Here it takes a node without GPUs if it can, and
 * else goes where the pool's placement would put it, as in the method. */
static const struct host *place_without_gpu(struct stage *stage, struct pod *pod)
{
    struct cluster *cluster = &stage->cluster;

    vec_foreach(host, &stage->plain_hosts)
        if (nodefit_room(cluster, pod, *host, VIEW_NOW) == NODE_FITS)
            return *host;
    return ranking_find(&cluster->rankings, ranking_for(cluster, NULL, pod), verify_room, pod);
}

static const struct host *place_with_gpu(struct stage *stage, const struct trace_pod *row,
                                         const struct pod *pod)
{
    struct cluster *cluster = &stage->cluster;
    struct need need = {keep(&stage->claims, objects_claim(row, pod)), STAGE_MAIN};
    struct demand demand = {.needs = {&need, 1}, .pod = pod};
    auto_cleanup(plan_done) struct plan plan = {0};

    observe_claim(cluster, NULL, need.claim);
    int64_t start_ns = clock_monotonic_ns();
    if (place_at(cluster, &demand, LEVEL_ROOM, 0, &plan))
        books_replace(cluster, NULL, plan.host, &plan.parts);
    stage->outcome.decision_ns += clock_monotonic_ns() - start_ns;

    stage->outcome.offered++;
    stage->outcome.placed += plan.host != NULL;
    stage->outcome.allocated += plan.host ? row->gpus * row->gpu_milli : 0;
    return plan.host;
}

static void offer(struct stage *stage, const struct trace_pod *row)
{
    struct cluster *cluster = &stage->cluster;
    size_t number = stage->pods.count;
    struct pod *pod = objects_pod(row, number, NULL);

    observe_pod(cluster, NULL, pod);
    const struct host *host =
        row->gpus ? place_with_gpu(stage, row, pod) : place_without_gpu(stage, pod);
    if (host) {
        struct pod *bound = objects_pod(row, number, host->name);

        observe_pod(cluster, pod, bound);
        pod_free(pod);
        pod = bound;
    }
    keep(&stage->pods, pod);
    changes_done(&cluster->undecided);
    changes_done(&cluster->unwritten);
}

struct outcome replay(const struct workload *workload, bool spread)
{
    auto_cleanup(stage_done) struct stage stage = {.pool = objects_pool(spread)};

    observe_pool(&stage.cluster, NULL, stage.pool);
    vec_foreach(node, &workload->nodes)
        add_node(&stage, *node);
    vec_foreach(pod, &workload->pods)
        offer(&stage, *pod);
    return stage.outcome;
}
