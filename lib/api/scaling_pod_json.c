#include "lib/api/scaling_pod_json.h"

#include "lib/api/meta_json.h"
#include "lib/api/names.h"

/* It requests nothing, and the scheduler may preempt it for the one thing that it takes: a place
 * among its node's pods. */
static json_t *pod_to_json(const json_t *settings, const char *name, const char *component)
{
    /* clang-format off */
    json_t *container = json_build("{ss sO sO* s[ss] s{sb sb s{s[s]}}}",
        "name", "idle",
        "image", json_at(settings, "image"),
        "imagePullPolicy", json_at(settings, "imagePullPolicy"),
        "command", "/usr/bin/gpupool-controller", "--idle",
        "securityContext",
            "allowPrivilegeEscalation", false,
            "readOnlyRootFilesystem", true,
            "capabilities", "drop", "ALL");
    return json_build("{ss ss s{ss ss s{ss ss} s{ss ss}} s{s[o] ss sb sb si sO* s{sb si s{ss}}}}",
        "apiVersion", "v1",
        "kind", "Pod",
        "metadata",
            "name", name,
            "namespace", AUTOSCALING_NAMESPACE,
            "labels", "app.kubernetes.io/name", "gpupool", LABEL_COMPONENT, component,
            "annotations",
                "cluster-autoscaler.kubernetes.io/safe-to-evict", "false",
                "karpenter.sh/do-not-disrupt", "true",
        "spec",
            "containers", container,
            "priorityClassName", AUTOSCALING_PRIORITY_CLASS,
            "automountServiceAccountToken", false,
            "enableServiceLinks", false,
            "terminationGracePeriodSeconds", 0,
            "imagePullSecrets", json_at(settings, "imagePullSecrets"),
            "securityContext",
                "runAsNonRoot", true,
                "runAsUser", OUR_PODS_USER,
                "seccompProfile", "type", "RuntimeDefault");
    /* clang-format on */
}

static json_t *toleration_of(const char *key)
{
    return json_build("{ss* ss}", "key", key, "operator", "Exists");
}

static json_t *affinity_to(const struct strings *architectures)
{
    json_t *values = json_build("[]");

    vec_foreach(architecture, architectures)
        json_array_append_new(values, json_text(*architecture));
    return json_build("{s{s[{s[{ss ss so}]}]}}", "requiredDuringSchedulingIgnoredDuringExecution",
                      "nodeSelectorTerms", "matchExpressions", "key", LABEL_ARCH, "operator", "In",
                      "values", values);
}

/* Karpenter ignores a pod that rules out nodes by name, and cluster-autoscaler expects a new node
 * to have the labels and DaemonSets of its fellows. Anti-affinity to our own pods suits both. */
json_t *stand_in_to_json(const json_t *settings, const char *name, const struct node_type *type,
                         const struct strings *architectures)
{
    json_t *pod = pod_to_json(settings, name, "stand-in"), *spec = json_at(pod, "spec");
    json_t *selector = json_build("{}"), *tolerations = json_build("[o]", toleration_of(TAINT_GPU));

    vec_foreach(requirement, &type->selector)
        json_object_set_new(selector, requirement->key, json_text(requirement->values.items[0]));
    vec_foreach(taint, &type->node->taints)
        if (!text_equal(taint->key, TAINT_GPU))
            json_array_append_new(tolerations, toleration_of(taint->key));
    json_object_set_new(json_at(pod, "metadata.labels"), LABEL_NODE_TYPE, json_text(type->name));
    json_object_set_new(spec, "nodeSelector", selector);
    json_object_set_new(spec, "tolerations", tolerations);
    json_object_set_new(spec, "affinity",
                        json_build("{s{s[{ss s{s{ss}}}]}}", "podAntiAffinity",
                                   "requiredDuringSchedulingIgnoredDuringExecution", "topologyKey",
                                   LABEL_HOSTNAME, "labelSelector", "matchLabels",
                                   "app.kubernetes.io/name", "gpupool"));
    if (architectures->count)
        json_object_set_new(json_at(spec, "affinity"), "nodeAffinity", affinity_to(architectures));
    return pod;
}

json_t *anchor_to_json(const json_t *settings, const char *name, const struct meta *node)
{
    json_t *pod = pod_to_json(settings, name, "anchor"), *spec = json_at(pod, "spec");

    json_object_set_new(json_at(pod, "metadata"), "ownerReferences", meta_node_as_owner(node));
    json_object_set_new(spec, "nodeName", json_text(node->name));
    json_object_set_new(spec, "tolerations", json_build("[o]", toleration_of(NULL)));
    return pod;
}
