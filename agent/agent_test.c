/* The whole agent, on a node with no driver and with no API server that serves it. */
#include "agent/agent.h"

#include <netinet/in.h>
#include <signal.h>

#include "lib/base/clock.h"
#include "lib/base/scratch_testing.h"
#include "lib/base/testing.h"
#include "lib/net/grpc_testing.h"
#include "lib/net/http.h"

#define DRA "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/"
#define HANDLE "gpupool-0000000000000000"

static const struct settings settings = {
    .node = "node",
    .kubeconfig = "kubeconfig",
    .driver = {"./host", ""},
    .kubelet_dir = "kubelet",
    .cdi_dir = "cdi",
    .state_dir = "state",
    .limiter_dir = "image",
};
static struct event_base *base;
static struct agent *agent;
static struct grpc_client *kubelet;
static int deaf_socket; /* has a port, and refuses every connection */

static void write_kubeconfig(int64_t port)
{
    auto_free char *text =
        xasprintf("current-context: x\n"
                  "contexts: [{name: x, context: {cluster: x, user: x}}]\n"
                  "users: [{name: x, user: {token: none}}]\n"
                  "clusters: [{name: x, cluster: {server: 'http://127.0.0.1:%d'}}]\n",
                  (int)port);
    scratch_write(settings.kubeconfig, text);
}

static int64_t open_deaf_socket(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;

    deaf_socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(bind(deaf_socket, (struct sockaddr *)&address, length), errno);
    assert_return_code(getsockname(deaf_socket, (struct sockaddr *)&address, &length), errno);
    return ntohs(address.sin_port);
}

static void start_agent(int64_t api_port)
{
    struct error err;

    write_kubeconfig(api_port);
    scratch_write("image/libcuda.so.1", "");
    scratch_write("image/libnvidia-ml.so.1", "");
    scratch_write("image/gpupool-smi", "");
    scratch_write("image/gpupool-smi-nvml", "");
    scratch_write("kubelet/plugins_registry/other", "");
    if (agent_new(base, &settings, &agent, &err) < 0)
        fail_msg("%s", err.message);
    kubelet = grpc_client_new(base, "kubelet/plugins/gpupool.io/dra.sock");
}

static int setup(void **state __attribute__((unused)))
{
    base = event_base_new();
    start_agent(open_deaf_socket());
    return 0;
}

static void stop_agent(void)
{
    grpc_client_free(kubelet);
    agent_free(agent);
}

static int teardown(void **state __attribute__((unused)))
{
    stop_agent();
    event_base_free(base);
    return close(deaf_socket);
}

static void add_field(struct buffer *message, int number, const char *text)
{
    buffer_printf(message, "%c%c%s", number << 3 | 2, (int)strlen(text), text);
}

static void ask(const char *method, const char *namespace, const char *name, const char *uid,
                struct grpc_answer *answer)
{
    auto_buffer struct buffer claim = {0}, request = {0};

    add_field(&claim, 1, namespace);
    add_field(&claim, 2, uid);
    add_field(&claim, 3, name);
    add_field(&request, 1, claim.data);
    grpc_client_call(kubelet, method, request.data, request.length, answer);
}

/* Waits for the reply. */
static bool reply_has(struct grpc_answer *answer, const char *text)
{
    grpc_client_wait(kubelet, &answer->complete);
    auto_buffer struct buffer body = answer->body;
    return answer->status == 0 && body.length > 5 && strstr(body.data + 5, text);
}

TEST(a_claim_that_is_no_handle_is_refused_at_once)
{
    static const struct {
        const char *rule, *namespace, *name, *uid;
    } cases[] = {
        {"a name of the user's own", "team", "my-claim", "u"},
        {"a namespace that is a path", "../team", HANDLE, "u"},
        {"a UID that is a path", "team", HANDLE, "../u"},
        {"a UID that is too long", "team", HANDLE, "0123456789012345678901234567890123456"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct grpc_answer answer;
        ask(DRA "NodePrepareResources", cases[i].namespace, cases[i].name, cases[i].uid, &answer);
        assert_row(cases[i].rule, reply_has(&answer, "did not make this ResourceClaim"));
    }
}

TEST(a_pod_can_end_without_the_api_server_and_that_ends_its_wait_alone)
{
    struct grpc_answer first, second, unprepared;

    ask(DRA "NodePrepareResources", "team", HANDLE, "first", &first);
    ask(DRA "NodePrepareResources", "team", HANDLE, "second", &second);
    ask(DRA "NodeUnprepareResources", "team", HANDLE, "first", &unprepared);

    grpc_client_wait(kubelet, &unprepared.complete);
    assert_true(text_ends_with(unprepared.body.data + 5, "first"));
    buffer_done(&unprepared.body);
    assert_true(reply_has(&first, "its pod has ended"));
    assert_false(second.complete);
    assert_contains(agent_unready_reason(agent), "API server");
}

static void list_nothing(struct http_request *request, void *data __attribute__((unused)))
{
    http_reply_text(request, 200, "{\"metadata\":{\"resourceVersion\":\"1\"},\"items\":[]}");
}

struct tries {
    int64_t at_ms[4];
    size_t count;
    bool enough;
};

static void fail_and_count(struct http_request *request, void *data)
{
    struct tries *tries = data;

    if (!tries->enough)
        tries->at_ms[tries->count++] = clock_monotonic_ms();
    tries->enough = tries->count == ARRAY_SIZE(tries->at_ms);
    http_reply_text(request, 500, "broken");
}

TEST(a_handle_that_cannot_be_read_is_asked_for_ever_more_rarely)
{
    struct grpc_answer prepared = {0};
    struct tries tries = {0};
    struct http_server *api;

    base = event_base_new();
    assert_int_equal(http_server_new(base, &(struct http_config){.address = "127.0.0.1"}, &api,
                                     &(struct error){0}),
                     0);
    http_server_route(api, HTTP_GET, "/apis/gpupool.io/v1alpha1/gpunodes", list_nothing, NULL);
    http_server_route(api, HTTP_GET,
                      "/apis/resource.k8s.io/v1/namespaces/team/resourceclaims/" HANDLE,
                      fail_and_count, &tries);
    start_agent(http_server_port(api));

    ask(DRA "NodePrepareResources", "team", HANDLE, "u", &prepared);
    grpc_client_wait(kubelet, &tries.enough);
    stop_agent();
    http_server_free(api);
    event_base_free(base);
    assert_true(tries.at_ms[3] - tries.at_ms[2] >= 1000);
}

#define agent_test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        agent_test(a_claim_that_is_no_handle_is_refused_at_once),
        agent_test(a_pod_can_end_without_the_api_server_and_that_ends_its_wait_alone),
        cmocka_unit_test(a_handle_that_cannot_be_read_is_asked_for_ever_more_rarely),
    };
    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
