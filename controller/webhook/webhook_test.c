/* The webhook's own limits, on loopback, beside an API server that lists nothing and then hangs. */

#include "controller/webhook/webhook.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "controller/webhook/admission_testing.h"
#include "controller/webhook/identity.h"
#include "controller/webhook/keeper.h"
#include "controller/webhook/review.h"
#include "lib/api/names.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/testing.h"
#include "lib/net/loop.h"

#define UNUSED __attribute__((unused))
#define MAX_WAITING 256

static struct loop *loop;
static struct http_server *api_server;
static struct VEC(struct http_request *) unanswered;
static struct kube *kube;
static struct webhook *webhook;
static int64_t webhook_port;
static SSL_CTX *tls;

/* In place of the real keeper, which would want a Secret. */
struct keeper *keeper_new(struct kube *client UNUSED, const char *namespace UNUSED,
                          struct http_server *server)
{
    auto_cleanup(identity_done) struct identity identity = identity_issue("host", clock_wall_ms());

    assert_int_equal(
        http_server_set_certificate(server, identity.certificate, identity.key, &(struct error){0}),
        0);
    webhook_port = http_server_port(server);
    return NULL;
}

void keeper_free(struct keeper *keeper UNUSED)
{
}

bool keeper_ready(const struct keeper *keeper UNUSED)
{
    return true;
}

static void hang(struct http_request *request, void *data UNUSED)
{
    *vec_add(&unanswered) = request;
}

static void list_once(struct http_request *request, void *listed)
{
    if (*(bool *)listed)
        hang(request, NULL);
    else
        http_reply_text(request, 200, "{\"metadata\":{\"resourceVersion\":\"1\"},\"items\":[]}");
    *(bool *)listed = true;
}

static void turn(void)
{
    event_base_loop(loop_base(loop), EVLOOP_NONBLOCK);
    usleep(100);
}

static int start(void **state UNUSED)
{
    static const struct http_config loopback = {.address = "127.0.0.1"};
    static const struct webhook_config config = {.namespace = "system", .address = "127.0.0.1"};
    static bool listed;
    struct error err;

    alarm(120); /* ends a test that would wait for ever */
    log_set_level("error", &err);
    loop = loop_new();
    tls = SSL_CTX_new(TLS_client_method());
    assert_int_equal(http_server_new(loop_base(loop), &loopback, &api_server, &err), 0);
    http_server_route(api_server, HTTP_GET, "/api/v1/resourcequotas", list_once, &listed);
    http_server_route(api_server, HTTP_GET,
                      "/apis/" GPUPOOL_API_VERSION "/namespaces/a/gpuclaims/b", hang, NULL);

    struct credentials credentials = {
        .server = xasprintf("http://127.0.0.1:%d", (int)http_server_port(api_server))};
    assert_int_equal(kube_new_signed_in(loop_base(loop), &credentials, "test", &kube, &err), 0);
    assert_int_equal(webhook_new(kube, &config, &webhook, &err), 0);
    while (!webhook_ready(webhook))
        turn();
    return 0;
}

static int stop(void **state UNUSED)
{
    webhook_free(webhook);
    kube_free(kube);
    vec_foreach(request, &unanswered)
        http_reply_text(*request, 500, "");
    vec_done(&unanswered);
    http_server_free(api_server);
    turn();
    loop_free(loop);
    SSL_CTX_free(tls);
    return 0;
}

static SSL *dial(void)
{
    const struct sockaddr_in address = {
        AF_INET, htons((uint16_t)webhook_port), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), result;
    SSL *client = SSL_new(tls);

    assert_int_equal(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    evutil_make_socket_nonblocking(fd);
    SSL_set_fd(client, fd);
    while ((result = SSL_connect(client)) != 1) {
        assert_int_equal(SSL_get_error(client, result), SSL_ERROR_WANT_READ);
        turn();
    }
    turn();
    return client;
}

static void post(SSL *client, size_t length, const char *body)
{
    auto_free char *text =
        xasprintf("POST /admit HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s", length, body);

    assert_int_equal(SSL_write(client, text, (int)strlen(text)), strlen(text));
}

/* Frees the client. */
static char *read_to_the_end(SSL *client)
{
    struct buffer heard = {0};
    char bytes[1024];

    for (int length; (length = SSL_read(client, bytes, sizeof bytes)) > 0 ||
                     SSL_get_error(client, length) == SSL_ERROR_WANT_READ;
         turn())
        buffer_append(&heard, bytes, length > 0 ? (size_t)length : 0);
    close(SSL_get_fd(client));
    SSL_free(client);
    ERR_clear_error();
    return buffer_take(&heard);
}

TEST(a_review_that_is_too_large_is_refused_before_it_is_sent)
{
    SSL *client = dial();

    post(client, REVIEW_MAX_BYTES + 1, "");
    auto_free char *answer = read_to_the_end(client);
    assert_contains(answer, " 413 ");
}

static void note_reply(const struct kube_reply *reply, void *status)
{
    *(int *)status = reply->status ? reply->status : -1;
}

/* A lookup that hangs ends only at its deadline, which is later than this call's. */
static void assert_others_are_served(void)
{
    static const struct kube_resource absent = {"v1", "absent"};
    const struct kube_request request = {KUBE_GET, &absent, .timeout_ms = 2000};
    int status = 0;

    for (int i = 0; i < 100; i++)
        turn();
    kube_send(kube, &request, note_reply, &status);
    while (!status)
        turn();
    assert_int_equal(status, 404);
}

TEST(only_so_many_reviews_wait_for_the_api_server_and_none_for_ever)
{
    auto_json json_t *pod =
        test_yaml("{metadata: {labels: {gpupool.io/claim: b}},"
                  " spec: {containers: [{name: c, securityContext: {privileged: true}}]}}");
    auto_json json_t *review = json_build("{s:o}", "request", test_request("Pod", pod));
    SSL *clients[MAX_WAITING + 1];
    int turned_away = 0;

    json_object_set_new(json_at(review, "request"), "namespace", json_text("a"));
    auto_free char *text = json_format(review);
    for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
        clients[i] = dial();
    for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
        post(clients[i], strlen(text), text);
    assert_others_are_served();
    for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
        auto_free char *answer = read_to_the_end(clients[i]);

        assert_contains(answer, " 503 ");
        turned_away += strstr(answer, "too many admissions") != NULL;
    }
    assert_int_equal(turned_away, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_review_that_is_too_large_is_refused_before_it_is_sent),
        cmocka_unit_test(only_so_many_reviews_wait_for_the_api_server_and_none_for_ever),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
