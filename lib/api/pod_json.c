#include "lib/api/pod_json.h"

#include <inttypes.h>

#include "lib/api/claim_json.h"
#include "lib/api/gpunode.h"
#include "lib/api/handle.h"
#include "lib/api/labels_json.h"
#include "lib/api/meta_json.h"
#include "lib/api/names.h"
#include "lib/api/resources_json.h"
#include "lib/codec/digest.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define CLAIM_STEM_LENGTH 52 /* leaves a dash and ten digits in 63 characters */

static void read_ports(const json_t *containers, bool only_sidecars, struct pod *pod)
{
    const json_t *container, *port;

    json_each(container, containers) {
        const json_t *ports = json_at(container, "ports");

        if (only_sidecars && !container_is_sidecar(container))
            continue;
        json_each(port, ports) {
            bool any_address = text_equal(json_text_at(port, "hostIP"), "0.0.0.0");

            if (json_int_at(port, "hostPort", 0) > 0)
                *vec_add(&pod->ports) = (struct host_port){
                    .address = any_address ? NULL : json_dup_at(port, "hostIP"),
                    .protocol = json_dup_at(port, "protocol"),
                    .port = json_int_at(port, "hostPort", 0),
                };
        }
    }
}

/* Where pods are selected, a missing selector matches nothing. */
static void read_pod_selector(const json_t *json, struct selector *selector)
{
    selector_from_json(json, selector);
    if (!json)
        selector_add_none(selector);
}

static void read_terms(const json_t *json, const struct pod *pod, struct affinity_terms *terms)
{
    const json_t *item;

    json_each(item, json) {
        struct affinity_term *term = vec_add(terms);

        read_pod_selector(json_at(item, "labelSelector"), &term->pods);
        read_pod_selector(json_at(item, "namespaceSelector"), &term->namespace_selector);
        json_strings_at(item, "namespaces", &term->namespaces);
        if (term->namespaces.count == 0 && !json_at(item, "namespaceSelector"))
            strings_add(&term->namespaces, pod->meta.namespace);
        term->topology_key = json_dup_at(item, "topologyKey");
    }
}

static void read_spread(const json_t *json, struct pod *pod)
{
    const json_t *keys = json_at(json, "matchLabelKeys"), *key;
    struct spread spread = {
        .topology_key = json_dup_at(json, "topologyKey"),
        .max_skew = json_int_at(json, "maxSkew", 1),
        .min_domains = json_int_at(json, "minDomains", 1),
        .honour_affinity = !text_equal(json_text_at(json, "nodeAffinityPolicy"), "Ignore"),
        .honour_taints = text_equal(json_text_at(json, "nodeTaintsPolicy"), "Honor"),
    };

    read_pod_selector(json_at(json, "labelSelector"), &spread.pods);
    json_each(key, keys) {
        const char *value = labels_get(&pod->labels, json_string_value(key));
        if (value)
            strings_add(&selector_add(&spread.pods, json_string_value(key), OPERATOR_IN)->values,
                        value);
    }
    *vec_add(&pod->spreads) = spread;
}

static void read_volume(const json_t *volume, struct pod *pod)
{
    const char *claim = json_text_at(volume, "persistentVolumeClaim.claimName");
    const char *name = json_text_at(volume, "name");

    if (claim)
        *vec_add(&pod->volume_claims) = xasprintf("%s/%s", pod->meta.namespace, claim);
    else if (name && json_at(volume, "ephemeral"))
        *vec_add(&pod->volume_claims) = xasprintf("%s-%s", pod->meta.key, name);
}

static void read_constraints(const json_t *spec, struct pod *pod)
{
    const json_t *tolerations = json_at(spec, "tolerations"), *volumes = json_at(spec, "volumes");
    const json_t *spreads = json_at(spec, "topologySpreadConstraints"), *item;

    selector_from_map(json_at(spec, "nodeSelector"), &pod->node_labels);
    node_selector_from_json(json_at(spec, "affinity.nodeAffinity." REQUIRED), &pod->node_affinity);
    read_terms(json_at(spec, "affinity.podAffinity." REQUIRED), pod, &pod->affinity);
    json_each(item, tolerations) {
        *vec_add(&pod->tolerations) = (struct toleration){
            .key = json_dup_at(item, "key"),
            .value = json_dup_at(item, "value"),
            .effect = json_dup_at(item, "effect"),
            .any_value = text_equal(json_text_at(item, "operator"), "Exists"),
        };
    }
    json_each(item, spreads)
        if (text_equal(json_text_at(item, "whenUnsatisfiable"), "DoNotSchedule"))
            read_spread(item, pod);
    json_each(item, volumes)
        read_volume(item, pod);
}

static const json_t *find_named(const json_t *array, const char *name)
{
    const json_t *item;

    json_each(item, array)
        if (text_equal(json_text_at(item, "name"), name))
            return item;
    return NULL;
}

static char *inline_claim_key(const struct pod *pod, const char *container)
{
    auto_free char *identity = xasprintf("%s/%s", pod->meta.uid, container);
    uint64_t digest = digest_text(identity);
    size_t length = strnlen(pod->meta.name, CLAIM_STEM_LENGTH);

    while (length > 1 && strchr("-.", pod->meta.name[length - 1]))
        length--;
    return xasprintf("%s/%.*s-%010" PRIx64, pod->meta.namespace, (int)length, pod->meta.name,
                     (digest ^ (digest >> 24)) & UINT64_C(0xffffffffff));
}

static void read_gpu_container(const json_t *container, int64_t stage, const json_t *requests,
                               struct pod *pod)
{
    const char *name = json_text_at(container, "name");

    if (!name || !find_named(json_at(container, "resources.claims"), HANDLE_REFERENCE))
        return;
    const json_t *spec = json_object_get(requests, name);
    *vec_add(&pod->gpu_containers) = (struct gpu_container){
        .name = xstrdup(name),
        .stage = stage,
        .privileged = json_true_at(container, "securityContext.privileged"),
        .claim = pod->claim || pod->server ? NULL : inline_claim_key(pod, name),
        .spec = spec && !pod->claim ? json_format(spec) : NULL,
    };
}

static void read_gpu_containers(const json_t *object, struct pod *pod)
{
    const json_t *inits = json_at(object, "spec.initContainers");
    const json_t *containers = json_at(object, "spec.containers"), *container;
    const char *annotation = meta_annotation(object, ANNOTATION_REQUESTS);
    auto_json json_t *requests = annotation ? json_loads(annotation, 0, NULL) : NULL;
    int64_t init_stage = STAGE_FIRST_INIT;

    json_each(container, inits)
        read_gpu_container(container, container_is_sidecar(container) ? STAGE_ALWAYS : init_stage++,
                           requests, pod);
    json_each(container, containers)
        read_gpu_container(container, STAGE_MAIN, requests, pod);
}

static char *read_refusal(const json_t *object)
{
    const json_t *conditions = json_at(object, "status.conditions"), *item;

    json_each(item, conditions)
        if (text_equal(json_text_at(item, "type"), "PodScheduled") &&
            text_equal(json_text_at(item, "reason"), "Unschedulable"))
            return json_dup_at(item, "message");
    return NULL;
}

/* A Deployment names its ReplicaSets NAME-HASH. */
static char *read_deployment(const json_t *object, const struct pod *pod)
{
    const char *set = json_text_at(meta_controller(object, "ReplicaSet"), "name");
    const char *hash = labels_get(&pod->labels, LABEL_TEMPLATE_HASH);

    if (!hash || !text_ends_with(set, hash) || strlen(set) <= strlen(hash))
        return NULL;
    return xasprintf("%s/%.*s", pod->meta.namespace, (int)(strlen(set) - strlen(hash) - 1), set);
}

static struct server_status *read_server(const json_t *object)
{
    const json_t *container =
        find_named(json_at(object, "status.containerStatuses"), SERVER_CONTAINER);
    const json_t *conditions = json_at(object, "status.conditions"), *item;
    struct server_status *server = xnew(struct server_status);

    server->address = json_dup_at(object, "status.podIP");
    server->restarts = json_int_at(container, "restartCount", 0);
    server->trouble = read_refusal(object) ?: json_dup_at(container, "state.waiting.reason");
    if (!server->trouble) /* its kubelet has refused or evicted it */
        server->trouble = json_dup_at(object, "status.message");
    json_each(item, conditions)
        server->ready |= text_equal(json_text_at(item, "type"), "Ready") &&
                         text_equal(json_text_at(item, "status"), "True");
    return server;
}

static void read_gpu_request(const json_t *object, struct pod *pod)
{
    const json_t *reference = find_named(json_at(object, "spec.resourceClaims"), HANDLE_REFERENCE);
    const char *handle = json_text_at(reference, "resourceClaimName");
    const char *claim = meta_label(object, LABEL_CLAIM);

    if (!pod->meta.namespace || !handle_name_is_ours(handle))
        return;
    if (text_equal(pod->meta.namespace, SERVER_NAMESPACE) &&
        meta_label(object, LABEL_SERVED_CLAIM_UID))
        pod->server = read_server(object);
    else if (claim)
        pod->claim = xasprintf("%s/%s", pod->meta.namespace, claim);
    read_gpu_containers(object, pod);
    if (pod->gpu_containers.count == 0)
        return;

    pod->handle = xasprintf("%s/%s", pod->meta.namespace, handle);
    pod->deployment = read_deployment(object, pod);
    pod->refusal = read_refusal(object);
    read_constraints(json_at(object, "spec"), pod);
}

static bool is_stalled(const json_t *object)
{
    const json_t *containers = json_at(object, "status.containerStatuses"), *container;

    json_each(container, containers)
        if (!json_at(container, "state.running"))
            return true;
    return false;
}

struct pod *pod_from_json(const json_t *object)
{
    const json_t *spec = json_at(object, "spec");
    const char *phase = json_text_at(object, "status.phase");
    struct pod *pod = xnew(struct pod);

    meta_from_json(object, &pod->meta);
    labels_from_json(json_at(object, "metadata.labels"), &pod->labels);
    pod->node = json_dup_at(spec, "nodeName");
    pod->nominated_node = json_dup_at(object, "status.nominatedNodeName");
    pod->ended = text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
    pod->gated = json_array_size(json_at(spec, "schedulingGates")) > 0;
    pod->killed = json_int_at(object, "metadata.deletionGracePeriodSeconds", -1) == 0;
    pod->grace_s = json_int_at(spec, "terminationGracePeriodSeconds", 30);
    pod->never_preempts = text_equal(json_text_at(spec, "preemptionPolicy"), "Never");
    pod->daemon = meta_controller(object, "DaemonSet") != NULL;
    pod->stalled = pod->daemon && is_stalled(object);
    pod->priority = (int32_t)json_int_at(spec, "priority", 0);

    resources_from_pod_spec(spec, &pod->requests);
    read_ports(json_at(spec, "initContainers"), true, pod);
    read_ports(json_at(spec, "containers"), false, pod);
    read_terms(json_at(spec, "affinity.podAntiAffinity." REQUIRED), pod, &pod->anti_affinity);
    read_gpu_request(object, pod);
    return pod;
}

int pod_claim_to_json(const struct pod *pod, const struct gpu_container *container, json_t **ret,
                      struct error *err)
{
    auto_json json_t *request = NULL;
    struct claim_spec spec;

    if (!container->spec)
        return error_set(err, EINVAL, "container %s has no entry in the annotation %s",
                         container->name, ANNOTATION_REQUESTS);
    if (json_parse(container->spec, strlen(container->spec), &request, err) < 0 ||
        claim_spec_from_json(request, &spec, err) < 0)
        return error_wrap(err, "the request of container %s", container->name);

    json_t *metadata = meta_owned_by_pod(&pod->meta, strchr(container->claim, '/') + 1);
    json_object_set_new(json_at(metadata, "labels"), LABEL_CONTAINER, json_text(container->name));
    *ret = json_build("{ss ss so so}", "apiVersion", GPUPOOL_API_VERSION, "kind", "GPUClaim",
                      "metadata", metadata, "spec", claim_spec_to_json(&spec));
    claim_spec_done(&spec);
    return 0;
}
