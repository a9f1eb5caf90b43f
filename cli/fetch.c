#include "cli/fetch.h"

#include "controller/core/pools.h"
#include "lib/api/names.h"
#include "lib/api/plurals.h"

#define USUAL_HOME "gpupool-system"
#define AGENT_PORT "8081"
#define AGENT_TIMEOUT_MS 5000

const struct kube_resource kind_resources[KIND_COUNT] = {
    [KIND_POOL] = {API_GPUPOOLS},
    [KIND_QUOTA] = {API_GPUQUOTAS},
    [KIND_NAMESPACE] = {API_NAMESPACES},
    [KIND_PRIORITY_CLASS] = {API_PRIORITY_CLASSES},
    [KIND_NODE] = {API_NODES},
    [KIND_RIVAL_SLICE] = {API_RESOURCE_SLICES},
    [KIND_GPUNODE] = {API_GPUNODES},
    [KIND_CLAIM] = {API_GPUCLAIMS},
    [KIND_POD] = {API_PODS},
    [KIND_HANDLE] = {API_RESOURCE_CLAIMS},
};

#define NAMESPACED (WITH(QUOTA) | WITH(CLAIM) | WITH(POD) | WITH(HANDLE))

struct filling {
    struct snapshot *snapshot;
    enum kind kind;
};

static void add_object(json_t *object, void *data)
{
    const struct filling *filling = data;

    snapshot_add(filling->snapshot, filling->kind, object);
}

int fetch_snapshot(struct session *session, unsigned kinds, const char *namespace,
                   struct snapshot *snapshot, struct error *err)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct listing listing = {
            .resource = &kind_resources[kind],
            .namespace = NAMESPACED & (1U << kind) ? namespace : NULL,
            .labels = kind == KIND_HANDLE ? LABEL_POD_UID : NULL,
            .fields = kind == KIND_RIVAL_SLICE ? "spec.driver=" RIVAL_DRA_DRIVER : NULL,
        };

        if (kinds & (1U << kind) &&
            session_list(session, &listing, add_object, &(struct filling){snapshot, kind}, err) < 0)
            return -err->code;
    }
    return 0;
}

int fetch_snapshot_of_any(struct session *session, unsigned kinds, struct snapshot *snapshot,
                          struct error *err)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (fetch_snapshot(session, kinds & (1U << kind), NULL, snapshot, err) < 0 &&
            err->code != ENOENT)
            return -err->code;
    return 0;
}

int fetch_home(struct session *session, char **ret, struct error *err)
{
    static const struct kube_resource bindings = {"rbac.authorization.k8s.io/v1",
                                                  "clusterrolebindings"};
    auto_json json_t *binding = NULL;

    int result = session_get(session, &bindings, NULL, "gpupool-agent", &binding, err);
    *ret = json_dup_at(json_array_get(json_at(binding, "subjects"), 0), "namespace")
               ?: xstrdup(USUAL_HOME);
    return result == -ENOENT ? 0 : result;
}

struct round_of_agents {
    struct map wanted; /* hosts, by name */
    struct strings nodes, pods;
    struct readings *readings;
};

static void round_of_agents_done(struct round_of_agents *round)
{
    map_done(&round->wanted, NULL);
    strings_done(&round->nodes);
    strings_done(&round->pods);
}

static void add_agent(json_t *pod, void *data)
{
    struct round_of_agents *round = data;
    const char *node = json_text_at(pod, "spec.nodeName");

    if (!map_get(&round->wanted, node))
        return;
    strings_add(&round->nodes, node);
    *vec_add(&round->pods) = xasprintf("%s:" AGENT_PORT, json_text_at(pod, "metadata.name") ?: "");
}

static void add_page(size_t index, const struct kube_reply *reply, void *data)
{
    const struct round_of_agents *round = data;
    const char *node = round->nodes.items[index];

    if (reply->text)
        readings_add(round->readings, node, reply->text);
    else
        readings_add_failure(round->readings, node,
                             reply->status == 403 ? "you may not get pods/proxy of its agent"
                                                  : "its agent does not answer");
}

int fetch_readings(struct session *session, const struct pointers *hosts, struct readings *readings,
                   struct error *err)
{
    auto_cleanup(round_of_agents_done) struct round_of_agents round = {.readings = readings};
    auto_free char *home = NULL;

    (void)fetch_home(session, &home, err); /* a reader of metrics may lack that right */
    const struct listing agents = {&kind_resources[KIND_POD], home,
                                   OUR_LABEL ",app.kubernetes.io/component=agent",
                                   "status.phase=Running"};

    vec_foreach(host, hosts)
        map_put(&round.wanted, ((const struct host *)*host)->name, *host);
    if (session_list(session, &agents, add_agent, &round, err) < 0)
        return -err->code;

    auto_free struct kube_request *requests = xcalloc(round.pods.count + 1, sizeof *requests);
    for (size_t i = 0; i < round.pods.count; i++)
        requests[i] = (struct kube_request){KUBE_GET,
                                            agents.resource,
                                            home,
                                            round.pods.items[i],
                                            "proxy",
                                            "metrics",
                                            .timeout_ms = AGENT_TIMEOUT_MS};
    session_call_all(session, requests, round.pods.count, add_page, &round);
    return 0;
}
