#include "controller/reconcile/reconciler.h"

#include "controller/core/metrics.h"
#include "controller/core/round.h"
#include "controller/reconcile/context.h"
#include "controller/reconcile/write.h"
#include "lib/api/labels_json.h"
#include "lib/api/server_json.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/random.h"

/* The totals of pools and quotas move with every grant, and adding them up visits every node. So
 * they are written at most this often. */
#define TOTALS_DELAY_MS 250
#define TOTALS_DELAY_MS_PER_HOST 1

/* Pods get many workers, since the scheduler goes over all that still lack a handle whenever any
 * handle changes. A pod takes three writes for one of its claim's status, which so keeps pace. */
static const struct worker {
    enum kind kind;
    size_t max_active;
    work_fn *handle;
} workers[] = {
    {KIND_GPUNODE, 32, reconcile_ledger}, {KIND_POD, 48, reconcile_pod},
    {KIND_CLAIM, 16, reconcile_claim},    {KIND_POOL, 2, reconcile_pool},
    {KIND_QUOTA, 4, reconcile_quota},     {KIND_NODE, 2, reconcile_node},
};

static void queue_all(struct workqueue *queue, const struct map *keys)
{
    const void *value;

    map_foreach(value, cursor, keys)
        workqueue_add(queue, cursor.key);
}

static void queue_totals(void *data)
{
    struct reconciler *reconciler = data;

    queue_all(reconciler->queues[KIND_POOL], informer_objects(reconciler->informers[KIND_POOL]));
    queue_all(reconciler->queues[KIND_QUOTA], informer_objects(reconciler->informers[KIND_QUOTA]));
}

static int64_t totals_delay_ms(const struct cluster *cluster)
{
    return TOTALS_DELAY_MS + TOTALS_DELAY_MS_PER_HOST * (int64_t)map_count(&cluster->hosts);
}

static void run_round(void *data)
{
    struct reconciler *reconciler = data;
    struct changes *unwritten = &reconciler->cluster.unwritten;
    int64_t now_ms = clock_wall_ms();

    reconciler->changed = false;
    int64_t next_ms = round_run(&reconciler->cluster, now_ms);
    if (next_ms)
        timer_start(reconciler->round_timer, next_ms - now_ms);
    else
        timer_stop(reconciler->round_timer);

    queue_all(reconciler->queues[KIND_GPUNODE], &unwritten->hosts);
    if (reconciler->config.labels_nodes)
        queue_all(reconciler->queues[KIND_NODE], &unwritten->hosts);
    queue_all(reconciler->queues[KIND_POD], &unwritten->pods);
    queue_all(reconciler->queues[KIND_CLAIM], &unwritten->claims);
    changes_done(unwritten);
    notices_emit(reconciler);
    autoscaling_changed(reconciler);
    if (!timer_running(reconciler->totals_timer))
        timer_start(reconciler->totals_timer, totals_delay_ms(&reconciler->cluster));
}

void reconciler_changed(struct reconciler *reconciler)
{
    if (reconciler->unsynced || reconciler->changed)
        return;
    reconciler->changed = true;
    timer_start(reconciler->round_timer, 0);
}

void reconciler_catch_up(struct reconciler *reconciler)
{
    if (reconciler->changed)
        run_round(reconciler);
}

void reconciler_synced(struct reconciler *reconciler)
{
    const struct cluster *cluster = &reconciler->cluster;

    if (--reconciler->unsynced)
        return;
    log_info("read %zu nodes, %zu pods and %zu claims", map_count(&cluster->hosts),
             map_count(&cluster->pods), map_count(&cluster->claims));
    workqueue_add(reconciler->queues[KIND_POOL], DEFAULT_POOL);
    reconciler_changed(reconciler);
}

void reconciler_write_metrics(struct reconciler *reconciler, struct buffer *text)
{
    if (reconciler->unsynced)
        return;
    reconciler_catch_up(reconciler);
    metrics_write(&reconciler->cluster, clock_wall_ms(), text);
}

struct reconciler *reconciler_new(struct kube *kube, const struct reconciler_config *config)
{
    struct reconciler *reconciler = xnew(struct reconciler);
    struct event_base *base = kube_base(kube);

    *reconciler = (struct reconciler){
        .kube = kube,
        .config = *config,
        .cluster.namespace = config->namespace,
        .cluster.bind_timeout_ms = config->bind_timeout_ms,
        .cluster.runs_no_servers = !config->server,
        .cluster.next_grant = random_below(UINT64_MAX),
        .unsynced = KIND_COUNT,
        .recorder = recorder_new(kube, "gpupool-controller"),
        .round_timer = timer_new(base, run_round, reconciler),
        .totals_timer = timer_new(base, queue_totals, reconciler),
        .autoscaling_timer = timer_new(base, autoscaling_review, reconciler),
        .scaling_retry_timer = timer_new(base, autoscaling_review, reconciler),
    };
    vec_foreach(architecture, config->architectures)
        strings_add(&reconciler->cluster.architectures, *architecture);
    if (config->server) {
        reconciler->cluster.server_model = server_model(config->server);
        labels_from_json(json_at(config->server, "clientNodes"), &reconciler->cluster.client_nodes);
    }
    for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
        reconciler->queues[workers[i].kind] =
            workqueue_new(base, workers[i].max_active, workers[i].handle, reconciler);
    watches_start(reconciler);
    return reconciler;
}

void reconciler_free(struct reconciler *reconciler)
{
    if (!reconciler)
        return;
    write_cancel_all(reconciler);
    cluster_done(&reconciler->cluster);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        informer_free(reconciler->informers[kind]);
        workqueue_free(reconciler->queues[kind]);
    }
    recorder_free(reconciler->recorder);
    timer_free(reconciler->round_timer);
    timer_free(reconciler->totals_timer);
    timer_free(reconciler->autoscaling_timer);
    timer_free(reconciler->scaling_retry_timer);
    scaling_done(&reconciler->scaling);
    map_done(&reconciler->letdowns, NULL);
    free(reconciler);
}
