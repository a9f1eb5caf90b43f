/* Keeps the stand-ins and anchors as controller/core/scaling.h would have them. */

#include "controller/core/notices.h"
#include "controller/reconcile/write.h"
#include "lib/api/extremes.h"
#include "lib/api/names.h"
#include "lib/api/scaling_pod_json.h"
#include "lib/base/clock.h"

/* A forecast looks at the whole queue, and no node comes in a hurry. */
#define DELAY_MS 2000

static void tell_letdowns(struct reconciler *reconciler, const struct purchases *purchases)
{
    struct map told = {0};

    vec_foreach(purchase, purchases) {
        const struct host *host = purchase->letdown;

        if (!host)
            continue;
        changes_mark(&told, host->name);
        if (!map_get(&reconciler->letdowns, host->name))
            cluster_warn_host(&reconciler->cluster, host, "NodeTypeMismatch",
                              "claims wait that node type %s should serve, yet this one is idle, "
                              "so no more are asked for; compare it with autoscaling.nodeTypes",
                              purchase->type->name);
    }
    map_done(&reconciler->letdowns, NULL);
    reconciler->letdowns = told;
    notices_emit(reconciler);
}

void autoscaling_review(void *data)
{
    struct reconciler *reconciler = data;
    int64_t now_ms = clock_wall_ms();
    const struct chore *chore;

    reconciler_catch_up(reconciler);
    struct purchases purchases =
        forecast(&reconciler->cluster, &reconciler->config.node_types, now_ms);
    scaling_done(&reconciler->scaling);
    reconciler->scaling = scaling_plan(&reconciler->cluster, &purchases, now_ms);
    tell_letdowns(reconciler, &purchases);
    vec_done(&purchases);

    map_foreach(chore, cursor, &reconciler->scaling.chores)
        workqueue_add(reconciler->queues[KIND_POD], cursor.key);
    if (reconciler->scaling.retry_ms)
        timer_start(reconciler->scaling_retry_timer,
                    larger(reconciler->scaling.retry_ms - now_ms, DELAY_MS));
    else
        timer_stop(reconciler->scaling_retry_timer);
}

void autoscaling_changed(struct reconciler *reconciler)
{
    if (reconciler->config.autoscaling && !timer_running(reconciler->autoscaling_timer))
        timer_start(reconciler->autoscaling_timer, DELAY_MS);
}

static void on_written(struct reconciler *reconciler, const char *key,
                       const struct kube_reply *reply)
{
    if (kube_succeeded(reply) || reply->status == 409)
        scaling_forget(&reconciler->scaling, key);
}

void reconcile_chore(struct work *work, void *data)
{
    struct reconciler *reconciler = data;
    const struct chore *chore = map_get(&reconciler->scaling.chores, work_key(work));
    const struct host *host = map_get(&reconciler->cluster.hosts, chore->node);
    const json_t *settings = reconciler->config.autoscaling;
    const char *name = strchr(work_key(work), '/') + 1;
    struct write write = {KIND_POD, KUBE_CREATE, AUTOSCALING_NAMESPACE, .ended = on_written};

    if (chore->kind == CHORE_DELETE) {
        write.verb = KUBE_DELETE;
        write.name = name;
        write.body = json_build("{s{ss}}", "preconditions", "uid", chore->uid);
    } else if (chore->kind == CHORE_ADD_STAND_IN) {
        write.body =
            stand_in_to_json(settings, name, chore->type, &reconciler->cluster.architectures);
    } else if (host && host->node) {
        write.body = anchor_to_json(settings, name, &host->node->meta);
    }
    if (write.body)
        write_send(reconciler, work, &write);
    else
        work_done(work);
}
