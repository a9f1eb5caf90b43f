#include "controller/core/world_testing.h"

#include <inttypes.h>

#include "controller/core/books.h"
#include "controller/core/client.h"
#include "controller/core/hostmem.h"
#include "controller/core/nodefit.h"
#include "controller/core/notices.h"
#include "controller/core/observe.h"
#include "controller/core/orders.h"
#include "controller/core/round.h"
#include "controller/core/server.h"
#include "controller/core/step.h"
#include "lib/api/claim_json.h"
#include "lib/api/gpunode_json.h"
#include "lib/api/handle_json.h"
#include "lib/api/labels_json.h"
#include "lib/api/names.h"
#include "lib/api/node_json.h"
#include "lib/api/pod_json.h"
#include "lib/api/policy_json.h"
#include "lib/api/remote_json.h"
#include "lib/api/server_json.h"
#include "lib/base/timestamp.h"
#include "lib/codec/digest.h"
#include "lib/codec/yaml.h"

struct kind {
    const char *name;
    bool namespaced;
    /* Decodes `json`, which may be NULL, tells the cluster, which may be NULL, and frees `old`. */
    void *(*replace)(struct cluster *cluster, void *old, const json_t *json);
};

struct stored {
    const struct kind *kind;
    json_t *json;
    void *decoded;
};

#define REPLACE(name, decode, destroy)                                                  \
    static void *replace_##name(struct cluster *cluster, void *old, const json_t *json) \
    {                                                                                   \
        void *new = json ? decode(json) : NULL;                                         \
        if (cluster)                                                                    \
            observe_##name(cluster, old, new);                                          \
        destroy(old);                                                                   \
        return new;                                                                     \
    }

REPLACE(pod, pod_from_json, pod_free)
REPLACE(claim, claim_from_json, claim_free)
REPLACE(handle, handle_from_json, handle_free)
REPLACE(pool, pool_from_json, pool_free)
REPLACE(quota, quota_from_json, quota_free)
REPLACE(gpunode, gpunode_from_json, gpunode_free)
REPLACE(priority_class, priority_class_from_json, priority_class_free)
REPLACE(budget, budget_from_json, budget_free)
REPLACE(node, node_from_json, node_free)
REPLACE(namespace, namespace_from_json, namespace_free)
REPLACE(volume, volume_from_json, volume_free)
REPLACE(volume_claim, volume_claim_from_json, reference_free)
REPLACE(rival_slice, resource_slice_from_json, reference_free)

static const struct kind kinds[] = {
    {"Pod", true, replace_pod},
    {"GPUClaim", true, replace_claim},
    {"ResourceClaim", true, replace_handle},
    {"GPUPool", false, replace_pool},
    {"GPUQuota", true, replace_quota},
    {"GPUNode", false, replace_gpunode},
    {"PriorityClass", false, replace_priority_class},
    {"PodDisruptionBudget", true, replace_budget},
    {"Node", false, replace_node},
    {"Namespace", false, replace_namespace},
    {"PersistentVolume", false, replace_volume},
    {"PersistentVolumeClaim", true, replace_volume_claim},
    {"ResourceSlice", false, replace_rival_slice},
};

static const struct kind *find_kind(const char *name)
{
    size_t i = 0;

    while (!text_equal(kinds[i].name, name))
        i++;
    return &kinds[i];
}

static char *path_of(const char *kind, const char *name)
{
    return xasprintf("%s/%s%s", kind,
                     find_kind(kind)->namespaced && !strchr(name, '/') ? "ns/" : "", name);
}

static struct stored *find(const struct world *world, const char *kind, const char *name)
{
    auto_free char *path = path_of(kind, name);

    return map_get(&world->objects, path);
}

static json_t *new_metadata(struct world *world, const char *path)
{
    const char *key = strchr(path, '/') + 1, *slash = strchr(key, '/');

    world->serial++;
    return json_build("{ss so* so ss si}", "name", slash ? slash + 1 : key, "namespace",
                      slash ? json_stringn(key, (size_t)(slash - key)) : NULL, "uid",
                      json_sprintf("uid-%" PRId64, world->serial), "creationTimestamp",
                      timestamp_seconds(1000 * world->serial).text, "generation", 0);
}

/* Takes `json`. As in the API server, only a change of the spec moves the generation. */
static void store(struct world *world, const char *kind, const char *name, json_t *json)
{
    auto_free char *path = path_of(kind, name);
    struct stored *stored = map_get(&world->objects, path);

    if (!stored) {
        stored = xnew(struct stored);
        stored->kind = find_kind(kind);
        stored->json = json_build("{so}", "metadata", new_metadata(world, path));
        map_put(&world->objects, path, stored);
    }
    if (!json_at(json, "metadata"))
        json_object_set_new(json, "metadata", json_object());
    json_t *metadata = json_at(json, "metadata");
    json_object_update_missing(metadata, json_at(stored->json, "metadata"));
    if (!json_equal(json_at(json, "spec"), json_at(stored->json, "spec")))
        json_object_set_new(metadata, "generation",
                            json_integer(json_int_at(metadata, "generation", 0) + 1));
    json_decref(stored->json);
    stored->json = json;
    stored->decoded = stored->kind->replace(&world->cluster, stored->decoded, json);
}

__attribute__((format(printf, 1, 0))) static json_t *parse(const char *format, va_list args)
{
    auto_free char *fields = xvasprintf(format, args);
    auto_free char *text = xasprintf("{%s}", fields);
    struct error err;
    json_t *json = NULL;

    if (yaml_parse(text, strlen(text), &json, &err) < 0)
        fail_msg("%s in %s", err.message, text);
    return json;
}

void world_put(struct world *world, const char *kind, const char *name, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    store(world, kind, name, parse(format, args));
    va_end(args);
}

static void merge(struct world *world, const char *kind, const char *name, json_t *fields)
{
    json_t *json = json_deep_copy(find(world, kind, name)->json);

    json_object_update_recursive(json, fields);
    json_decref(fields);
    store(world, kind, name, json);
}

void world_edit(struct world *world, const char *kind, const char *name, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    merge(world, kind, name, parse(format, args));
    va_end(args);
}

static void discard(struct cluster *cluster, struct stored *stored)
{
    stored->kind->replace(cluster, stored->decoded, NULL);
    json_decref(stored->json);
    free(stored);
}

void world_delete(struct world *world, const char *kind, const char *name)
{
    auto_free char *path = path_of(kind, name);
    struct stored *stored = map_remove(&world->objects, path);
    auto_strings struct strings claims = {0};
    auto_free char *handle = NULL;

    if (!stored)
        return;
    if (text_equal(kind, "Pod")) {
        const struct pod *pod = stored->decoded;

        handle = xstrdup(pod->handle);
        vec_foreach(container, &pod->gpu_containers)
            if (container->claim)
                strings_add(&claims, container->claim);
    }
    discard(&world->cluster, stored);
    if (handle)
        world_delete(world, "ResourceClaim", handle);
    vec_foreach(claim, &claims)
        world_delete(world, "GPUClaim", *claim);
}

void world_set_servers(struct world *world, const char *settings)
{
    auto_json json_t *json = json_loads(settings, 0, NULL);

    pod_free(world->cluster.server_model);
    world->cluster.server_model = server_model(xcheck(json));
    labels_from_json(json_at(json, "clientNodes"), &world->cluster.client_nodes);
}

static void start_controller(struct world *world)
{
    world->cluster = (struct cluster){.namespace = "system",
                                      .bind_timeout_ms = 60000,
                                      .next_grant = (uint64_t)++world->serial << 24};
}

struct world *world_new(void)
{
    struct world *world = xnew(struct world);

    world->now_ms = 1000000;
    start_controller(world);
    world_put(world, "GPUPool", "default", "spec: {}");
    return world;
}

void world_free(struct world *world)
{
    struct stored *stored;

    cluster_done(&world->cluster);
    map_foreach(stored, cursor, &world->objects)
        discard(NULL, stored);
    map_done(&world->objects, NULL);
    buffer_done(&world->events);
    free(world);
}

void world_restart(struct world *world)
{
    struct stored *stored;

    cluster_done(&world->cluster);
    start_controller(world);
    map_foreach(stored, cursor, &world->objects) {
        stored->kind->replace(NULL, stored->decoded, NULL);
        stored->decoded = stored->kind->replace(&world->cluster, NULL, stored->json);
    }
}

void world_add_cpu_node(struct world *world, const char *name)
{
    world_put(world, "Node", name,
              "metadata: {labels: {host: %s}}, status: {allocatable: {cpu: '8', pods: '110'}}",
              name);
}

void world_add_node(struct world *world, const char *name, int cards, int gib)
{
    auto_buffer struct buffer gpus = {0};

    for (int i = 0; i < cards; i++)
        buffer_printf(
            &gpus,
            "{uuid: %s-%d, index: %d, model: M%d, memoryMiB: %d, computeCapability: '8.9', "
            "multiprocessors: %d, canSpill: true},",
            name, i, i, gib, gib * 1024, gib);
    world_add_cpu_node(world, name);
    world_put(world, "GPUNode", name, "spec: {}, status: {driverVersion: '570.86.10', gpus: [%s]}",
              buffer_text(&gpus));
}

void world_edit_card(struct world *world, const char *node, int position, const char *fields)
{
    json_t *json = json_deep_copy(find(world, "GPUNode", node)->json);
    auto_free char *text = xasprintf("{%s}", fields);
    auto_json json_t *edit = NULL;
    struct error err;

    assert_int_equal(yaml_parse(text, strlen(text), &edit, &err), 0);
    json_object_update(json_array_get(json_at(json, "status.gpus"), (size_t)position), edit);
    store(world, "GPUNode", node, json);
}

void world_answer_suspensions(struct world *world, const char *node, const char *failure)
{
    const struct gpunode *gpunode = find(world, "GPUNode", node)->decoded;
    json_t *answers = json_array();

    vec_foreach(part, &gpunode->assignments)
        if (assignment_is_to_suspend(part))
            json_array_append_new(answers,
                                  json_build("{ss ss*}", "claimUID", part->claim_uid, "failure",
                                             part->state == ASSIGNMENT_SUSPENDED ? NULL : failure));
    merge(world, "GPUNode", node,
          json_build("{s{so sI}}", "status", "suspensions", answers, "observedGeneration",
                     (json_int_t)gpunode->meta.generation));
}

void world_claim(struct world *world, const char *name, const char *spec)
{
    world_put(world, "GPUClaim", name, "spec: %s", spec);
}

void world_pod(struct world *world, const char *name, const char *request, const char *more)
{
    auto_free char *metadata = NULL;

    if (*request == '{') {
        auto_json json_t *spec = NULL;
        struct error err;

        assert_int_equal(yaml_parse(request, strlen(request), &spec, &err), 0);
        auto_free char *text = json_format(spec);
        metadata = xasprintf(
            "labels: {app: a}, annotations: {" ANNOTATION_REQUESTS ": '{\"main\": %s}'}", text);
    } else {
        metadata = xasprintf("labels: {app: a, " LABEL_CLAIM ": %s}", request);
    }
    world_put(
        world, "Pod", name,
        "metadata: {%s}, spec: {containers: [{name: main, resources: {claims: [{name: gpupool}]}}],"
        "resourceClaims: [{name: gpupool, resourceClaimName: gpupool-%016" PRId64 "}], %s}",
        metadata, world->serial, more);
}

static void commit(struct world *world, struct host *host)
{
    if (!host || !host->gpunode)
        return;
    auto_cleanup(remote_orders_done) struct remote_orders orders =
        orders_of_host(&world->cluster, host);
    auto_json json_t *remote = remote_orders_to_json(&orders);
    if (host->revision == host->committed && digest_json(remote) == host->gpunode->orders_digest)
        return;
    books_begin_write(host);
    if (world->writes_fail || text_equal(world->unwritable, host->name)) {
        books_fail_write(&world->cluster, host, "refused");
        return;
    }

    json_t *assignments = json_array();
    vec_foreach(grant, &host->grants)
        vec_foreach(part, &((struct grant *)*grant)->parts)
            json_array_append_new(assignments, assignment_to_json(part));
    json_t *cards = json_array();
    vec_foreach(card, &host->settings)
        json_array_append_new(cards, setting_to_json(card->uuid, MODE_UNSET, &card->setting));
    json_t *json = json_deep_copy(find(world, "GPUNode", host->name)->json);
    json_object_set_new(json, "spec",
                        json_build("{so so sI sO*}", "assignments", assignments, "gpus", cards,
                                   "hostMemoryMiB", (json_int_t)hostmem_budget_mib(host), "remote",
                                   remote));
    store(world, "GPUNode", host->name, json);
    int64_t generation = host->gpunode->meta.generation;
    if (world->before_reply)
        world->before_reply(world, host);
    if (world->replies_lost)
        books_fail_write(&world->cluster, host, "no reply");
    else
        books_commit(&world->cluster, host, generation);
}

static void start_server(struct world *world, const char *key, const struct grant *leg)
{
    auto_json json_t *settings = json_build("{ss}", "image", "server");
    auto_free char *handle = xasprintf(HANDLE_PREFIX "%016" PRId64, ++world->serial);

    store(world, "Pod", key,
          server_to_json(settings, strchr(key, '/') + 1, handle, leg->parts.items,
                         &leg->host->node->meta));
}

static void schedule_server(struct world *world, const char *key, const struct host *host)
{
    if (world->servers_wait || nodefit_of_server(&world->cluster, host, false) != NODE_FITS)
        world_edit(world, "Pod", key,
                   "status: {conditions: [{type: PodScheduled, status: 'False', reason: "
                   "Unschedulable, message: no room}]}");
    else
        world_edit(world, "Pod", key,
                   "spec: {nodeName: %s}, status: {podIP: 10.0.0.%d, conditions: [{type: Ready, "
                   "status: '%s'}]}",
                   host->name, (int)(++world->serial % 256),
                   world->servers_stall ? "False" : "True");
}

static void take_server_step(struct world *world, const char *key)
{
    enum server_step step = server_next_step(&world->cluster, key);
    const struct grant *leg = server_leg(&world->cluster, key);
    const struct pod *pod = map_get(&world->cluster.pods, key);

    if (step == SERVER_STEP_CREATE) {
        start_server(world, key, leg);
    } else if (step == SERVER_STEP_CREATE_HANDLE) {
        store(world, "ResourceClaim", pod->handle, handle_to_json(pod));
    } else if (step == SERVER_STEP_ALLOCATE) {
        merge(world, "ResourceClaim", pod->handle,
              json_build("{s{so}}", "status", "allocation",
                         handle_allocation_to_json(pod, leg->host->name, 0)));
        schedule_server(world, key, leg->host);
    } else if (step == SERVER_STEP_DELETE &&
               !server_pause_ms(&world->cluster, key, world->now_ms)) {
        world_delete(world, "Pod", key);
    }
}

/* The last node that will do, so that one without cards is preferred if it is added last. */
static const char *schedule(const struct world *world, const struct pod *pod, const char *arch,
                            const char *zone)
{
    auto_cleanup(nodefit_done) struct nodefit nodefit;
    const struct host *host;
    const char *node = NULL;

    nodefit_init(&nodefit, &world->cluster, pod, world->now_ms);
    map_foreach(host, cursor, &world->cluster.hosts)
        if (nodefit_check(&nodefit, host, VIEW_NOW) == NODE_FITS &&
            text_equal(arch, host_arch(host)) && (!zone || text_equal(zone, host_zone(host))))
            node = host->name;
    return node;
}

static void allocate(struct world *world, const char *key, const struct pod *pod,
                     const struct grant *grant)
{
    bool is_remote = grant_is_remote(grant);
    const char *zone = is_remote ? client_zone_for(grant, pod, world->now_ms) : NULL;
    const char *node =
        is_remote ? schedule(world, pod, host_arch(grant->host), zone) : grant->host->name;

    merge(world, "ResourceClaim", pod->handle,
          json_build("{s{so}}", "status", "allocation",
                     is_remote ? handle_remote_allocation_to_json(pod, &world->cluster.client_nodes,
                                                                  host_arch(grant->host), zone, 0)
                               : handle_allocation_to_json(pod, node, 0)));
    if (node && !world->scheduler_off)
        world_edit(world, "Pod", key, "spec: {nodeName: %s}", node);
}

static void take_step(struct world *world, const char *key, const struct pod *pod)
{
    struct step step = pod_next_step(&world->cluster, pod, world->now_ms);
    struct error err;
    json_t *claim = NULL;

    if (step.kind == STEP_CREATE_CLAIM) {
        assert_int_equal(pod_claim_to_json(pod, step.container, &claim, &err), 0);
        store(world, "GPUClaim", step.container->claim, claim);
    } else if (step.kind == STEP_CREATE_HANDLE) {
        store(world, "ResourceClaim", pod->handle, handle_to_json(pod));
    } else if (step.kind == STEP_ALLOCATE) {
        allocate(world, key, pod, step.grant);
    } else if (step.kind == STEP_DEALLOCATE) {
        world_edit(world, "ResourceClaim", pod->handle, "status: null");
    } else if (step.kind == STEP_KILL || (step.kind == STEP_EVICT && !world->evictions_refused)) {
        world->evictions++;
        world_delete(world, "Pod", key);
    }
}

void world_settle(struct world *world)
{
    struct cluster *cluster = &world->cluster;
    const struct pod *pod;
    const void *present;

    map_foreach(pod, cursor, &cluster->pods) /* as their timers would */
        if (!pod->server || pod->ended)
            changes_mark(&cluster->unwritten.pods, cursor.key);

    for (int turn = 0; turn < 100; turn++) {
        for (int rounds = 0; round_run(cluster, world->now_ms) == world->now_ms; rounds++)
            assert_in_range(rounds, 0, 1000);
        auto_cleanup(changes_done) struct changes batch = cluster->unwritten;
        cluster->unwritten = (struct changes){0};
        vec_foreach(notice, &cluster->notices)
            buffer_printf(&world->events, "%s %s: %s\n", notice->claim ?: notice->node,
                          notice->reason, notice->message);
        cluster_clear_notices(cluster);
        if (!map_count(&batch.hosts) && !map_count(&batch.pods))
            return;

        map_foreach(present, cursor, &batch.hosts)
            commit(world, map_get(&cluster->hosts, cursor.key));
        map_foreach(present, cursor, &batch.pods) {
            round_run(cluster, world->now_ms);
            pod = map_get(&cluster->pods, cursor.key);
            if (server_has_key(cluster, cursor.key))
                take_server_step(world, cursor.key);
            else if (pod)
                take_step(world, cursor.key, pod);
        }
    }
    fail_msg("the controller does not come to rest%s", "");
}

static json_t *end_of(const struct host *host, const struct pod *pod)
{
    json_t *admits = json_array();

    if (host->gpunode)
        vec_foreach(order, &host->gpunode->orders.servers)
            if (text_equal(order->holder.pod_uid, pod->meta.uid))
                vec_foreach(client, &order->clients)
                    json_array_append_new(admits, json_string(client->key));
    return json_build("{ss so so}", "podUID", pod->meta.uid, "key",
                      json_sprintf("%043" PRIx64 "=", digest_text(pod->meta.uid)), "admits",
                      admits);
}

/* Returns whether its report has changed. */
static bool answer_orders(struct world *world, const struct host *host)
{
    auto_json json_t *ends = json_array();
    const struct pod *pod;

    map_foreach(pod, cursor, &world->cluster.pods) {
        if (!text_equal(pod->node, host->name) ||
            !(pod->server || handle_is_remote(cluster_handle_of(&world->cluster, pod))))
            continue;
        if (!host->gpunode)
            world_put(world, "GPUNode", host->name, "spec: {}");
        json_array_append_new(ends, end_of(host, pod));
    }

    auto_cleanup(remote_ends_done) struct remote_ends report = remote_ends_from_json(ends);
    if (!host->gpunode || remote_ends_equal(&report, &host->gpunode->inventory.ends))
        return false;
    merge(world, "GPUNode", host->name, json_build("{s{sO}}", "status", "remote", ends));
    return true;
}

void world_answer_orders(struct world *world)
{
    const struct host *host;

    for (bool changed = true; changed;) {
        changed = false;
        world_settle(world);
        map_foreach(host, cursor, &world->cluster.hosts)
            changed |= answer_orders(world, host);
    }
}

static void list_cards(const struct grant *grant, struct buffer *text)
{
    auto_legs struct legs legs = legs_held(grant);

    if (grant_is_remote(grant))
        buffer_printf(text, "remote:");
    vec_foreach(leg, &legs)
        vec_foreach(part, &(*leg)->parts)
            vec_foreach(allocation, &part->allocations)
                buffer_printf(text, "%s%s", text->length ? " " : "", allocation->gpu);
}

static const char *outcome(const struct grant *grant, const struct wait *wait)
{
    static char result[1024];
    auto_buffer struct buffer text = {0};

    if (wait)
        buffer_printf(&text, "%s: %s", reason_name(wait->reason), wait->message);
    else if (grant)
        list_cards(grant, &text);
    text_copy(result, sizeof result, text.data);
    return result;
}

const struct pod *world_find_pod(const struct world *world, const char *name)
{
    const struct stored *stored = find(world, "Pod", name);

    return stored ? stored->decoded : NULL;
}

const struct claim *world_find_claim(const struct world *world, const char *name)
{
    const struct stored *stored = find(world, "GPUClaim", name);

    return stored ? stored->decoded : NULL;
}

const char *world_outcome_of_claim(struct world *world, const char *name)
{
    world_settle(world);
    const struct claim *claim = world_find_claim(world, name);
    return outcome(books_grant_of_claim(&world->cluster, claim->meta.uid),
                   queue_wait_of_claim(&world->cluster, claim));
}

const char *world_outcome_of_pod(struct world *world, const char *name)
{
    world_settle(world);
    const struct pod *pod = world_find_pod(world, name);
    return pod ? outcome(books_grant_of_pod(&world->cluster, pod),
                         queue_wait_of_pod(&world->cluster, pod))
               : "gone";
}
