/* One informer for each kind that decisions depend on, feeding the core. */

#include "controller/core/observe.h"
#include "controller/core/pools.h"
#include "controller/reconcile/context.h"
#include "lib/api/claim_json.h"
#include "lib/api/gpunode_json.h"
#include "lib/api/handle_json.h"
#include "lib/api/names.h"
#include "lib/api/node_json.h"
#include "lib/api/plurals.h"
#include "lib/api/pod_json.h"
#include "lib/api/policy_json.h"

const struct kube_resource resources[KIND_NETWORK_POLICY + 1] = {
    [KIND_POD] = {API_PODS},
    [KIND_CLAIM] = {API_GPUCLAIMS},
    [KIND_HANDLE] = {API_RESOURCE_CLAIMS},
    [KIND_POOL] = {API_GPUPOOLS},
    [KIND_QUOTA] = {API_GPUQUOTAS},
    [KIND_GPUNODE] = {API_GPUNODES},
    [KIND_PRIORITY_CLASS] = {API_PRIORITY_CLASSES},
    [KIND_BUDGET] = {"policy/v1", "poddisruptionbudgets"},
    [KIND_NODE] = {API_NODES},
    [KIND_NAMESPACE] = {API_NAMESPACES},
    [KIND_VOLUME] = {"v1", "persistentvolumes"},
    [KIND_VOLUME_CLAIM] = {"v1", "persistentvolumeclaims"},
    [KIND_RIVAL_SLICE] = {API_RESOURCE_SLICES},
    [KIND_NETWORK_POLICY] = {"networking.k8s.io/v1", "networkpolicies"},
};

/* Gives a kind's typed functions the untyped form that an informer calls. */
#define ADAPT(name, decode, destroy)                                     \
    static void *name##_decode(const json_t *object)                     \
    {                                                                    \
        return decode(object);                                           \
    }                                                                    \
    static void name##_destroy(void *object)                             \
    {                                                                    \
        destroy(object);                                                 \
    }                                                                    \
    static void name##_changed(void *old, void *new, void *data)         \
    {                                                                    \
        observe_##name(&((struct reconciler *)data)->cluster, old, new); \
        reconciler_changed(data);                                        \
    }

ADAPT(pod, pod_from_json, pod_free)
ADAPT(claim, claim_from_json, claim_free)
ADAPT(handle, handle_from_json, handle_free)
ADAPT(pool, pool_from_json, pool_free)
ADAPT(quota, quota_from_json, quota_free)
ADAPT(gpunode, gpunode_from_json, gpunode_free)
ADAPT(priority_class, priority_class_from_json, priority_class_free)
ADAPT(budget, budget_from_json, budget_free)
ADAPT(node, node_from_json, node_free)
ADAPT(namespace, namespace_from_json, namespace_free)
ADAPT(volume, volume_from_json, volume_free)
ADAPT(volume_claim, volume_claim_from_json, reference_free)
ADAPT(rival_slice, resource_slice_from_json, reference_free)

#define WATCH(name) .decode = name##_decode, .free = name##_destroy, .changed = name##_changed

static const struct informer_config watches[KIND_COUNT] = {
    [KIND_POD] = {WATCH(pod)},
    [KIND_CLAIM] = {WATCH(claim)},
    [KIND_HANDLE] = {WATCH(handle), .label_selector = LABEL_POD_UID},
    [KIND_POOL] = {WATCH(pool)},
    [KIND_QUOTA] = {WATCH(quota)},
    [KIND_GPUNODE] = {WATCH(gpunode), .page_size = 50},
    [KIND_PRIORITY_CLASS] = {WATCH(priority_class)},
    [KIND_BUDGET] = {WATCH(budget)},
    [KIND_NODE] = {WATCH(node)},
    [KIND_NAMESPACE] = {WATCH(namespace)},
    [KIND_VOLUME] = {WATCH(volume)},
    [KIND_VOLUME_CLAIM] = {WATCH(volume_claim)},
    [KIND_RIVAL_SLICE] = {WATCH(rival_slice), .field_selector = "spec.driver=" RIVAL_DRA_DRIVER},
};

static void on_synced(void *data)
{
    reconciler_synced(data);
}

void watches_start(struct reconciler *reconciler)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct informer_config config = watches[kind];

        config.resource = &resources[kind];
        config.synced = on_synced;
        config.data = reconciler;
        reconciler->informers[kind] = informer_new(reconciler->kube, &config);
    }
}
