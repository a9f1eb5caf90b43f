#include "lib/base/file.h"
#include "lib/kube/relay_testing.h"

#define BURST 16

static const struct kube_resource pods = {"v1", "pods"}, accounts = {"v1", "serviceaccounts"};

static int status_of(struct kube *kube, struct kube_request request)
{
    auto_answer struct answer answer = cluster_call(kube, request);

    return answer.status;
}

static struct kube_request any_read(void)
{
    struct kube_request request = request_for(KUBE_GET, &config_maps, NULL);

    request.query = "limit=1";
    return request;
}

TEST(each_verb_does_its_work)
{
    auto_json json_t *created = cluster_must(request_for(KUBE_CREATE, &config_maps, NULL),
                                             "{metadata: {name: verbs}, data: {a: one}}");
    struct kube_request update = request_for(KUBE_UPDATE, &config_maps, "verbs");

    json_object_set_new(json_at(created, "data"), "b", json_string("two"));
    update.body = created;
    assert_int_equal(status_of(cluster.kube, update), 200);
    assert_int_equal(status_of(cluster.kube, update), 409);
    cluster_do(request_for(KUBE_MERGE_PATCH, &config_maps, "verbs"), "data: {a: null, c: three}");
    cluster_do(request_for(KUBE_JSON_PATCH, &config_maps, "verbs"),
               "[{op: add, path: /data/d, value: four}]");

    auto_json json_t *read = cluster_must(request_for(KUBE_GET, &config_maps, "verbs"), NULL);
    auto_free char *data = json_format(json_at(read, "data"));
    assert_string_equal(data, "{\"b\":\"two\",\"c\":\"three\",\"d\":\"four\"}");

    auto_json json_t *other_uid = json_build("{s{ss}}", "preconditions", "uid", "another");
    struct kube_request deletion = request_for(KUBE_DELETE, &config_maps, "verbs");
    deletion.body = other_uid;
    assert_int_equal(status_of(cluster.kube, deletion), 409);
    deletion.body = NULL;
    assert_int_equal(status_of(cluster.kube, deletion), 200);
}

TEST(a_refusal_says_why)
{
    static const struct kube_resource unknown = {"nothing.gpupool.io/v1", "things"};
    const struct {
        struct kube_request request;
        int status;
        const char *message;
    } cases[] = {
        {request_for(KUBE_GET, &config_maps, "absent"), 404, "configmaps \"absent\" not found"},
        {request_for(KUBE_GET, &config_maps, "a b?c#d"), 404, "\"a b?c#d\" not found"},
        {request_for(KUBE_GET, &unknown, NULL), 404, "HTTP 404: 404 page not found"},
        {request_for(KUBE_DELETE, &config_maps, ""), 400, "\"\" is not a valid name"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_answer struct answer answer = cluster_call(cluster.kube, cases[i].request);
        assert_int_equal(answer.status, cases[i].status);
        assert_contains(answer.message, cases[i].message);
    }
}

TEST(many_writes_share_few_connections)
{
    static struct answer answers[300];
    struct relay *relay = relay_new();
    auto_json json_t *body = json_build("{s{ss}}", "metadata", "generateName", "many-");
    struct kube_request request = request_for(KUBE_CREATE, &config_maps, NULL);

    request.body = body;
    request.query = "dryRun=All";
    for (size_t i = 0; i < ARRAY_SIZE(answers); i++)
        kube_send(relay_kube(relay), &request, answer_keep, &answers[i]);
    for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
        run_until(answers[i].calls > 0);
        assert_int_equal(answers[i].status, 201);
        answer_done(&answers[i]);
    }
    assert_in_range(relay_accepted(relay), 1, 64);
    relay_free(relay);
}

TEST(cancelled_and_dropped_calls_never_call_back)
{
    struct kube *kube = cluster_connect(cluster_entry(), cluster_user());
    const struct kube_request request = any_read();
    struct kube_call *calls[50];
    struct answer answer = {0};

    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        calls[i] = kube_send(kube, &request, answer_keep, &answer);
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        kube_cancel(calls[i]);
    assert_int_equal(status_of(kube, request), 200);

    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        kube_send(kube, &request, answer_keep, &answer);
    kube_free(kube);
    assert_int_equal(status_of(cluster.kube, request), 200);
    assert_int_equal(answer.calls, 0);
}

TEST(a_broken_connection_gives_no_status_and_is_not_used_again)
{
    struct relay *relay = relay_new();
    struct kube_request hasty = any_read();

    assert_int_equal(status_of(relay_kube(relay), any_read()), 200);
    relay_set(relay, RELAY_SILENT);
    hasty.timeout_ms = 200;
    auto_answer struct answer answer = cluster_call(relay_kube(relay), hasty);
    assert_int_equal(answer.status, 0);
    assert_contains(answer.message, "timed out");

    relay_set(relay, RELAY_PASS);
    assert_int_equal(status_of(relay_kube(relay), any_read()), 200);
    relay_set(relay, RELAY_CUT);
    assert_int_equal(status_of(relay_kube(relay), any_read()), 0);
    relay_free(relay);
}

TEST(the_server_must_prove_who_it_is)
{
    static const struct {
        const char *name, *server_name;
        bool trust_authority, insecure;
        int status;
    } cases[] = {
        {"another of its names is accepted", "kubernetes.default.svc", true, false, 200},
        {"a name that it lacks is refused", "other.invalid", true, false, 0},
        {"an unknown authority is refused", "kubernetes.default.svc", false, false, 0},
        {"unless verification is off", "other.invalid", false, true, 200},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        json_t *entry = cluster_entry();
        json_object_set_new(entry, "tls-server-name", json_string(cases[i].server_name));
        json_object_set_new(entry, "insecure-skip-tls-verify", json_boolean(cases[i].insecure));
        if (!cases[i].trust_authority) {
            json_object_del(entry, "certificate-authority");
            json_object_del(entry, "certificate-authority-data");
        }
        struct kube *kube = cluster_connect(entry, cluster_user());
        assert_row(cases[i].name, status_of(kube, any_read()) == cases[i].status);
        kube_free(kube);
    }
}

/* Makes a service account with no rights, and returns its token. */
static char *new_account(const char *name)
{
    struct kube_request request = request_for(KUBE_CREATE, &accounts, name);

    cluster_do(request_for(KUBE_CREATE, &accounts, NULL), "metadata: {name: %s}", name);
    request.subresource = "token";
    auto_json json_t *reply = cluster_must(request, "spec: {}");
    return json_dup_at(reply, "status.token");
}

TEST(a_rotated_token_is_read_on_the_first_401)
{
    auto_free char *path = xasprintf("%s/token", cluster.directory);
    auto_free char *token = new_account("rotated");
    struct error err;

    assert_int_equal(file_replace(path, "expired", 7, 0600, &err), 0);
    struct kube *kube = cluster_connect(cluster_entry(), json_build("{ss}", "tokenFile", "token"));
    assert_int_equal(status_of(kube, any_read()), 401);

    assert_int_equal(file_replace(path, token, strlen(token), 0600, &err), 0);
    auto_answer struct answer answer = cluster_call(kube, any_read());
    assert_int_equal(answer.status, 403);
    assert_contains(answer.message, ":rotated\" cannot list");
    kube_free(kube);
}

TEST(a_disruption_budget_comes_back_to_the_caller)
{
    static const struct kube_resource budgets = {"policy/v1", "poddisruptionbudgets"};
    struct kube_request status = request_for(KUBE_MERGE_PATCH, &pods, "guarded");
    struct kube_request evict = request_for(KUBE_CREATE, &pods, "guarded");
    auto_json json_t *eviction = json_build("{ss ss s{ss}}", "apiVersion", "policy/v1", "kind",
                                            "Eviction", "metadata", "name", "guarded");

    free(new_account("guarded"));
    cluster_do(request_for(KUBE_CREATE, &pods, NULL),
               "metadata: {name: guarded}\n"
               "spec: {schedulerName: none, serviceAccountName: guarded,\n"
               "  containers: [{name: main, image: none}]}");
    status.subresource = "status";
    cluster_do(status, "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}");
    cluster_do(request_for(KUBE_CREATE, &budgets, NULL),
               "{metadata: {name: all}, spec: {minAvailable: 1, selector: {}}}");

    evict.subresource = "eviction";
    evict.body = eviction;
    evict.timeout_ms = 3600000;
    auto_answer struct answer answer = cluster_call(cluster.kube, evict);
    assert_int_equal(answer.status, 429);
    assert_contains(answer.message, "disruption budget");
}

static const struct kube_resource levels = {"flowcontrol.apiserver.k8s.io/v1",
                                            "prioritylevelconfigurations"};
static const struct kube_resource schemas = {"flowcontrol.apiserver.k8s.io/v1", "flowschemas"};

/* Has the server take one request at a time from the service account "throttled". */
static int start_throttling(void **state)
{
    (void)state;
    cluster_do((struct kube_request){.verb = KUBE_CREATE, .resource = &levels},
               "metadata: {name: %s}\n"
               "spec: {type: Limited, limited: {nominalConcurrencyShares: 0,\n"
               "  borrowingLimitPercent: 0, limitResponse: {type: Reject}}}",
               cluster.namespace);
    cluster_do((struct kube_request){.verb = KUBE_CREATE, .resource = &schemas},
               "metadata: {name: &ours %s}\n"
               "spec: {priorityLevelConfiguration: {name: *ours}, rules: [{\n"
               "  subjects: [{kind: ServiceAccount,\n"
               "    serviceAccount: {name: throttled, namespace: *ours}}],\n"
               "  resourceRules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*'],\n"
               "    namespaces: [*ours]}]}]}",
               cluster.namespace);
    return 0;
}

static int stop_throttling(void **state)
{
    (void)state;
    status_of(cluster.kube, (struct kube_request){.verb = KUBE_DELETE,
                                                  .resource = &schemas,
                                                  .name = cluster.namespace});
    status_of(
        cluster.kube,
        (struct kube_request){.verb = KUBE_DELETE, .resource = &levels, .name = cluster.namespace});
    return 0;
}

/* Sends many reads at once, and returns how many of them end with this status. */
static size_t burst(struct kube *kube, int64_t timeout_ms, int status)
{
    static struct answer answers[BURST];
    struct kube_request request = any_read();
    size_t count = 0;

    request.timeout_ms = timeout_ms;
    for (size_t i = 0; i < BURST; i++)
        kube_send(kube, &request, answer_keep, &answers[i]);
    for (size_t i = 0; i < BURST; i++) {
        run_until(answers[i].calls > 0);
        count += answers[i].status == status;
        answer_done(&answers[i]);
    }
    return count;
}

TEST(a_throttled_call_waits_if_its_timeout_allows)
{
    static const struct kube_resource bindings = {"rbac.authorization.k8s.io/v1", "rolebindings"};
    auto_free char *token = new_account("throttled");
    struct kube *kube = cluster_connect(cluster_entry(), json_build("{ss}", "token", token));

    cluster_do(request_for(KUBE_CREATE, &bindings, NULL),
               "{metadata: {name: throttled}, roleRef: {kind: ClusterRole, name: view},\n"
               " subjects: [{kind: ServiceAccount, name: throttled}]}");
    run_until(status_of(kube, any_read()) == 200);

    /* 900 ms is less than any Retry-After. */
    run_until(burst(kube, 900, 429) >= BURST / 2);
    assert_int_equal(burst(kube, 600000, 200), BURST);
    kube_free(kube);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_verb_does_its_work),
        cmocka_unit_test(a_refusal_says_why),
        cmocka_unit_test(many_writes_share_few_connections),
        cmocka_unit_test(cancelled_and_dropped_calls_never_call_back),
        cmocka_unit_test(a_broken_connection_gives_no_status_and_is_not_used_again),
        cmocka_unit_test(the_server_must_prove_who_it_is),
        cmocka_unit_test(a_rotated_token_is_read_on_the_first_401),
        cmocka_unit_test(a_disruption_budget_comes_back_to_the_caller),
        cmocka_unit_test_setup_teardown(a_throttled_call_waits_if_its_timeout_allows,
                                        start_throttling, stop_throttling),
    };

    return cmocka_run_group_tests(tests, cluster_setup, cluster_teardown);
}
