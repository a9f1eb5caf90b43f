#include "lib/api/server_json.h"

#include "lib/api/meta_json.h"
#include "lib/api/names.h"
#include "lib/api/pod_json.h"

#define GRACE_S 5
#define START_PATIENCE_S 120

int server_check_settings(const json_t *settings, struct error *err)
{
    static const struct {
        const char *key;
        json_type type;
    } known[] = {
        {"image", JSON_STRING},           {"imagePullPolicy", JSON_STRING},
        {"imagePullSecrets", JSON_ARRAY}, {"env", JSON_ARRAY},
        {"resources", JSON_OBJECT},       {"priorityClassName", JSON_STRING},
        {"sharedMemory", JSON_STRING},    {"tolerations", JSON_ARRAY},
        {"clientNodes", JSON_OBJECT},
    };
    const char *key;
    const json_t *value;

    if (text_empty(json_text_at(settings, "image")))
        return error_set(err, EINVAL, "it must be a mapping with an image, as {image: NAME}");
    json_object_foreach((json_t *)settings, key, value) {
        size_t i = 0;

        while (i < ARRAY_SIZE(known) && !text_equal(key, known[i].key))
            i++;
        if (i == ARRAY_SIZE(known))
            return error_set(err, EINVAL, "unknown field \"%.64s\"", key);
        if (json_typeof(value) != known[i].type)
            return error_set(err, EINVAL, "%s is of the wrong type", key);
    }
    return 0;
}

static json_t *probe(int period_s, int failures)
{
    return json_build("{s{si} si si si}", "tcpSocket", "port", SERVER_PORT, "periodSeconds",
                      period_s, "timeoutSeconds", 3, "failureThreshold", failures);
}

static json_t *container_to_json(const json_t *settings)
{
    /* clang-format off */
    return json_build("{ss sO sO* s[s] sO* s[{ss si}] so so so s[{ss ss}{ss ss}] ss s{sb sb s{s[s]}}}",
        "name", SERVER_CONTAINER,
        "image", json_at(settings, "image"),
        "imagePullPolicy", json_at(settings, "imagePullPolicy"),
        "command", SERVER_PROGRAM,
        "env", json_at(settings, "env"),
        "ports", "name", "cuda", "containerPort", SERVER_PORT,
        "startupProbe", probe(1, START_PATIENCE_S),
        "readinessProbe", probe(2, 2),
        "resources", json_deep_copy(json_at(settings, "resources")) ?: json_build("{}"),
        "volumeMounts",
            "name", "shm", "mountPath", "/dev/shm",
            "name", "tmp", "mountPath", "/tmp",
        "terminationMessagePolicy", "FallbackToLogsOnError",
        "securityContext",
            "allowPrivilegeEscalation", false,
            "readOnlyRootFilesystem", true,
            "capabilities", "drop", "ALL");
    /* clang-format on */
}

static json_t *spec_to_json(const json_t *settings, const char *handle, const char *node)
{
    json_t *container = container_to_json(settings);
    json_t *tolerations = json_build("[{ss ss}]", "key", TAINT_GPU, "operator", "Exists");

    json_array_extend(tolerations, json_at(settings, "tolerations"));
    json_object_set_new(
        json_at(container, "resources"), "claims",
        json_build("[{ss ss}]", "name", HANDLE_REFERENCE, "request", SERVER_CONTAINER));
    /* clang-format off */
    json_t *term = json_build("{s[{ss ss s[s]}]}",
        "matchFields", "key", "metadata.name", "operator", "In", "values", node);
    return json_build("{s[o] s[{ss ss}] s{s{s{s[o]}}} so sb sb si sO* sO* "
                      "s{sb si si s{ss}} s[{ss s{ss sO*}}{ss s{}}]}",
        "containers", container,
        "resourceClaims", "name", HANDLE_REFERENCE, "resourceClaimName", handle,
        "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution",
            "nodeSelectorTerms", term,
        "tolerations", tolerations,
        "automountServiceAccountToken", false,
        "enableServiceLinks", false,
        "terminationGracePeriodSeconds", GRACE_S,
        "imagePullSecrets", json_at(settings, "imagePullSecrets"),
        "priorityClassName", json_at(settings, "priorityClassName"),
        "securityContext",
            "runAsNonRoot", true,
            "runAsUser", OUR_PODS_USER,
            "runAsGroup", OUR_PODS_USER,
            "seccompProfile", "type", "RuntimeDefault",
        "volumes",
            "name", "shm", "emptyDir", "medium", "Memory", "sizeLimit", json_at(settings, "sharedMemory"),
            "name", "tmp", "emptyDir");
    /* clang-format on */
}

json_t *server_to_json(const json_t *settings, const char *name, const char *handle,
                       const struct assignment *leg, const struct meta *node)
{
    /* clang-format off */
    return json_build("{ss ss s{ss ss s{ss ss ss ss ss} so} so}",
        "apiVersion", "v1",
        "kind", "Pod",
        "metadata",
            "name", name,
            "namespace", SERVER_NAMESPACE,
            "labels",
                "app.kubernetes.io/name", "gpupool",
                LABEL_COMPONENT, "server",
                LABEL_SERVED_NAMESPACE, leg->namespace,
                LABEL_SERVED_CLAIM, leg->claim,
                LABEL_SERVED_CLAIM_UID, leg->claim_uid,
            "ownerReferences", meta_node_as_owner(node),
        "spec", spec_to_json(settings, handle, node->name));
    /* clang-format on */
}

struct pod *server_model(const json_t *settings)
{
    const struct assignment leg = {.namespace = "", .claim = ""};
    auto_json json_t *pod = server_to_json(settings, "model", HANDLE_PREFIX "0000000000000000",
                                           &leg, &(struct meta){.name = ""});

    return pod_from_json(pod);
}

json_t *server_policy_to_json(const struct pod *server)
{
    auto_json json_t *fellows = json_build("{s{ss}}", "matchLabels", LABEL_SERVED_CLAIM_UID,
                                           labels_get(&server->labels, LABEL_SERVED_CLAIM_UID));

    /* clang-format off */
    return json_build("{ss ss so s{sO s[ss] s[{s[{sO}]}] s[{s[{sO}]}]}}",
        "apiVersion", "networking.k8s.io/v1",
        "kind", "NetworkPolicy",
        "metadata", meta_owned_by_pod(&server->meta, pod_handle_name(server)),
        "spec",
            "podSelector", fellows,
            "policyTypes", "Ingress", "Egress",
            "ingress", "from", "podSelector", fellows,
            "egress", "to", "podSelector", fellows);
    /* clang-format on */
}
