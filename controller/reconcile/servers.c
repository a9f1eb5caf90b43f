/* Carries out the next step of a remote claim's server. */

#include "controller/core/orders.h"
#include "controller/core/server.h"
#include "controller/reconcile/write.h"
#include "lib/api/handle_json.h"
#include "lib/api/names.h"
#include "lib/api/server_json.h"
#include "lib/base/clock.h"
#include "lib/base/random.h"

/* The claim shows it. NULL clears it. */
static void note_error(struct reconciler *reconciler, const char *key, const char *error)
{
    struct cluster *cluster = &reconciler->cluster;
    const struct grant *leg = server_leg(cluster, key);

    if (text_equal(map_get(&cluster->server_errors, key), error))
        return;
    free(map_remove(&cluster->server_errors, key));
    if (!leg)
        return;
    if (error)
        map_put(&cluster->server_errors, key, xstrdup(error));
    orders_touch(cluster, leg);
    reconciler_changed(reconciler);
}

static void on_written(struct reconciler *reconciler, const char *key,
                       const struct kube_reply *reply)
{
    /* A 404 for what we create is the lack of its namespace. */
    if (reply->status != 409)
        note_error(reconciler, key, kube_succeeded(reply) ? NULL : reply->message);
}

static void on_fenced(struct reconciler *reconciler, const char *key,
                      const struct kube_reply *reply)
{
    const struct pod *pod = map_get(&reconciler->cluster.pods, key);

    on_written(reconciler, key, reply);
    if (pod && (kube_succeeded(reply) || reply->status == 409))
        cluster_history(&reconciler->cluster, pod)->fenced = true;
    if (kube_succeeded(reply))
        workqueue_add(reconciler->queues[KIND_POD], key);
}

static void create(struct reconciler *reconciler, struct work *work, enum kind kind, json_t *object)
{
    struct write write = {kind, KUBE_CREATE, SERVER_NAMESPACE, .body = object,
                          .ended = kind == KIND_NETWORK_POLICY ? on_fenced : on_written};

    write_send(reconciler, work, &write);
}

static void create_pod(struct reconciler *reconciler, struct work *work, const struct grant *leg)
{
    char handle[sizeof HANDLE_PREFIX + HANDLE_RANDOM_LENGTH] = HANDLE_PREFIX;

    if (!reconciler->config.server) {
        note_error(reconciler, leg->server, "remote.enabled is off in gpupool's chart");
        work_done(work);
        return;
    }
    random_name(handle + strlen(HANDLE_PREFIX), HANDLE_RANDOM_LENGTH + 1);
    create(reconciler, work, KIND_POD,
           server_to_json(reconciler->config.server, strchr(leg->server, '/') + 1, handle,
                          leg->parts.items, &leg->host->node->meta));
}

static void delete_pod(struct reconciler *reconciler, struct work *work, const struct pod *pod)
{
    int64_t pause_ms = server_pause_ms(&reconciler->cluster, pod->meta.key, clock_wall_ms());

    if (pause_ms) {
        workqueue_add_after(reconciler->queues[KIND_POD], pod->meta.key, pause_ms);
        work_done(work);
        return;
    }

    struct write write = {KIND_POD, KUBE_DELETE, SERVER_NAMESPACE, pod->meta.name,
                          .body = json_build("{s{ss}}", "preconditions", "uid", pod->meta.uid)};

    write_send(reconciler, work, &write);
}

void reconcile_server(struct work *work, void *data)
{
    struct reconciler *reconciler = data;
    struct cluster *cluster = &reconciler->cluster;
    const char *key = work_key(work);
    const struct grant *leg = server_leg(cluster, key);
    const struct pod *pod = map_get(&cluster->pods, key);

    switch (server_next_step(cluster, key)) {
    case SERVER_STEP_CREATE:
        create_pod(reconciler, work, leg);
        break;
    case SERVER_STEP_CREATE_HANDLE:
        if (cluster_history(cluster, pod)->fenced)
            create(reconciler, work, KIND_HANDLE, handle_to_json(pod));
        else
            create(reconciler, work, KIND_NETWORK_POLICY, server_policy_to_json(pod));
        break;
    case SERVER_STEP_ALLOCATE:
        write_handle_status(
            reconciler, work, cluster_handle_of(cluster, pod),
            json_build("{so}", "allocation",
                       handle_allocation_to_json(pod, leg->host->name, clock_wall_ms())),
            on_written);
        break;
    case SERVER_STEP_DELETE:
        delete_pod(reconciler, work, pod);
        break;
    case SERVER_STEP_NONE:
        note_error(reconciler, key, NULL);
        work_done(work);
        break;
    }
}
