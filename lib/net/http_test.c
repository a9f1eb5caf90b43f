#include "lib/net/http.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/ssl.h>

#include "lib/base/testing.h"
#include "lib/base/text.h"
#include "lib/net/loop.h"
#include "lib/net/pem.h"

#define GET(path) "GET " path " HTTP/1.1\r\nHost: x\r\n\r\n"
#define POST(length) "POST /echo HTTP/1.1\r\nHost: x\r\nContent-Length: " #length "\r\n\r\n"
#define HOUR_MS 3600000
#define LARGE_BYTES (16 << 20) /* more than sockets hold */

/* The client and the server share one thread: the client turns the loop while it waits. */
static struct loop *loop;
static struct http_server *server;
static struct http_request *held;

static void echo(struct http_request *request, void *data)
{
    size_t length;
    const char *body = http_request_body(request, &length);

    (void)data;
    http_reply(request, 200, "text/plain", body, length);
}

static void hold(struct http_request *request, void *data)
{
    (void)data;
    held = request;
}

static void large(struct http_request *request, void *data)
{
    auto_free char *page = xasprintf("%*s", LARGE_BYTES, "end");

    (void)data;
    http_reply_text(request, 200, page);
}

static void start(struct http_config config)
{
    struct error err;

    config.address = "127.0.0.1";
    config.timeout_ms = config.timeout_ms ? config.timeout_ms : HOUR_MS;
    loop = loop_new();
    assert_int_equal(http_server_new(loop_base(loop), &config, &server, &err), 0);
    http_server_route(server, HTTP_POST, "/echo", echo, NULL);
    http_server_route(server, HTTP_GET, "/hold", hold, NULL);
    http_server_route(server, HTTP_GET, "/large", large, NULL);
    alarm(60); /* ends a test that would wait for ever */
}

static int stop(void **state)
{
    (void)state;
    http_server_free(take(server));
    event_base_loop(loop_base(loop), EVLOOP_NONBLOCK);
    loop_free(take(loop));
    return 0;
}

static void turn(void)
{
    event_base_loop(loop_base(loop), EVLOOP_NONBLOCK);
    usleep(200);
}

/* Returns false if the server has closed the connection. */
static bool say(int fd, const char *text)
{
    for (size_t left = strlen(text); left > 0; turn()) {
        ssize_t sent = send(fd, text, left, MSG_DONTWAIT);
        if (sent < 0 && errno != EAGAIN)
            return false;
        text += sent > 0 ? sent : 0;
        left -= sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

static int dial_unnoticed(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)http_server_port(server)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static int dial(const char *text)
{
    int fd = dial_unnoticed();

    turn();
    say(fd, text);
    return fd;
}

/* Reads until it has seen `wanted`, or else until the server closes the connection. */
static bool hears(int fd, const char *wanted)
{
    auto_buffer struct buffer heard = {0};

    for (; !strstr(buffer_text(&heard), wanted); turn()) {
        char bytes[1024];
        ssize_t length = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);

        if (length == 0 || (length < 0 && errno != EAGAIN))
            return false;
        buffer_append(&heard, bytes, length > 0 ? (size_t)length : 0);
    }
    return true;
}

static int dial_and_be_held(void)
{
    int fd = dial(GET("/hold?x=1"));

    while (!held)
        turn();
    return fd;
}

TEST(requests_go_to_their_route_or_get_an_error)
{
    static const char *const rows[][2] = {
        {POST(5) "hello", "\r\n\r\nhello"},
        {POST(0), " 200 "},
        {POST(6) "hello!", " 413 "},
        {GET("/echo"), " 405 "},
        {GET("/"), " 404 "},
        {"rubbish\r\n\r\n", " 400 "},
    };

    start((struct http_config){.max_body_bytes = 5});
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        auto_fd int fd = dial(rows[i][0]);
        assert_row(rows[i][0], hears(fd, rows[i][1]));
    }
}

TEST(a_port_that_is_taken_is_an_error)
{
    struct http_server *second = NULL;
    struct error err;

    start((struct http_config){0});
    const struct http_config same = {.address = "127.0.0.1", .port = http_server_port(server)};
    assert_int_equal(http_server_new(loop_base(loop), &same, &second, &err), -EADDRINUSE);
    assert_contains(err.message, "listen on 127.0.0.1 port");
}

TEST(a_reply_may_come_after_its_client_has_gone)
{
    start((struct http_config){0});
    close(dial_and_be_held());
    turn();
    http_reply_text(take(held), 200, "late");

    auto_fd int next = dial(POST(2) "ok");
    assert_true(hears(next, "\r\n\r\nok"));
}

TEST(the_deadline_ends_a_trickle_but_not_a_wait_for_our_reply)
{
    start((struct http_config){.timeout_ms = 1000});
    auto_fd int waiting = dial_and_be_held(), trickling = dial("GET /");

    while (say(trickling, "x"))
        usleep(20000);
    assert_false(hears(trickling, "HTTP"));
    http_reply_text(take(held), 200, "late");
    assert_true(hears(waiting, "late"));
}

TEST(one_connection_too_many_closes_the_longest_idle)
{
    start((struct http_config){.max_connections = 3});
    auto_fd int busy = dial_and_be_held(), oldest = dial(""), older = dial(""), newest = dial("");

    assert_false(hears(oldest, "HTTP"));
    http_reply_text(take(held), 200, "late");
    assert_true(hears(busy, "late"));
    assert_true(say(older, GET("/")) && hears(older, " 404 "));
    assert_true(say(newest, GET("/")) && hears(newest, " 404 "));
}

TEST(unfinished_requests_share_a_budget)
{
    auto_free char *almost_all = xasprintf(POST(1000000) "%*s", 999000, "");
    auto_free char *less = xasprintf(POST(1000000) "%*s", 900000, "");
    int others[4];

    start((struct http_config){.max_body_bytes = 1000000, .max_connections = 8});
    auto_fd int largest = dial(almost_all);
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        others[i] = dial(less);
    assert_false(hears(largest, "HTTP"));
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        close(others[i]);
}

TEST(a_head_may_have_16_kib)
{
    auto_free char *fits = xasprintf("GET / HTTP/1.1\r\nA: %*s\r\n\r\n", 16000, "x");
    auto_free char *endless = xasprintf("GET / HTTP/1.1\r\nA: %*s", 16400, "x");

    start((struct http_config){0});
    auto_fd int first = dial(fits), second = dial(endless);
    assert_true(hears(first, " 404 "));
    assert_true(hears(second, " 400 "));
}

TEST(short_lines_count_for_the_memory_that_they_take)
{
    auto_buffer struct buffer head = {0};

    buffer_printf(&head, "GET / HTTP/1.1\r\n");
    for (int i = 0; i < 4000; i++)
        buffer_printf(&head, "a:\n");
    start((struct http_config){.max_connections = 8});
    auto_fd int fd = dial(buffer_text(&head));
    assert_false(hears(fd, "HTTP"));
}

/* Returns how many bytes come before the server closes the connection, or `most`. */
static size_t drain(int fd, size_t most)
{
    size_t total = 0;

    for (ssize_t length; total < most; turn()) {
        static char bytes[1 << 20];

        length = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
        if (length == 0 || (length < 0 && errno != EAGAIN))
            break;
        total += length > 0 ? (size_t)length : 0;
    }
    return total;
}

TEST(requests_that_are_sent_ahead_count_too)
{
    auto_buffer struct buffer many = {0};

    for (int i = 0; i < 2000; i++)
        buffer_printf(&many, GET("/%0200d"), i);
    buffer_printf(&many, POST(4) "last");
    start((struct http_config){.max_body_bytes = 5, .max_connections = 4});
    auto_fd int fd = dial(buffer_text(&many));
    assert_false(hears(fd, "last"));
}

TEST(a_connection_is_not_read_while_it_waits_for_our_reply)
{
    static const char junk[1 << 16];
    size_t sent = 0;

    start((struct http_config){0});
    auto_fd int fd = dial_and_be_held();
    for (int refusals = 0; refusals < 100; turn()) {
        ssize_t length = send(fd, junk, sizeof junk, MSG_DONTWAIT);
        refusals += length < 0;
        sent += length > 0 ? (size_t)length : 0;
    }
    http_reply_text(take(held), 200, "late");
    assert_true(sent < LARGE_BYTES);
}

TEST(replies_that_are_not_taken_share_a_budget)
{
    int readers[5];

    start((struct http_config){0});
    for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
        readers[i] = dial(GET("/large"));
    auto_fd int last = dial(GET("/large"));
    assert_true(drain(readers[0], LARGE_BYTES) < LARGE_BYTES);
    assert_true(drain(readers[3], LARGE_BYTES) >= LARGE_BYTES);
    assert_true(drain(last, LARGE_BYTES) >= LARGE_BYTES);
    for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
        close(readers[i]);
}

TEST(the_deadline_ends_a_reply_that_is_not_taken)
{
    start((struct http_config){.timeout_ms = 200});
    auto_fd int reader = dial(GET("/large")), later = dial("");

    assert_false(hears(later, "HTTP"));
    assert_true(drain(reader, LARGE_BYTES) < LARGE_BYTES);
}

static int lowest_free_descriptor(void)
{
    auto_fd int fd = dup(STDERR_FILENO);
    return fd;
}

TEST(a_burst_of_connections_takes_no_more_descriptors_than_the_limit)
{
    int burst[50];

    start((struct http_config){.max_connections = 3});
    for (size_t i = 0; i < ARRAY_SIZE(burst); i++)
        burst[i] = dial_unnoticed();
    int first = lowest_free_descriptor();
    assert_true(say(burst[49], GET("/")) && hears(burst[49], " 404 "));
    for (int fd = first + 4; fd < first + 50; fd++)
        assert_int_equal(fcntl(fd, F_GETFD), -1);
    for (size_t i = 0; i < ARRAY_SIZE(burst); i++)
        close(burst[i]);
}

static int set_certificate(long serial, bool with_its_key)
{
    auto_key EVP_PKEY *key = EVP_EC_gen("P-256"), *other = EVP_EC_gen("P-256");
    auto_x509 X509 *certificate = X509_new();
    struct error err;

    ASN1_INTEGER_set(X509_get_serialNumber(certificate), serial);
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 60);
    X509_set_pubkey(certificate, key);
    X509_sign(certificate, key, EVP_sha256());
    auto_free char *certificate_pem = pem_write_certificate(certificate);
    auto_free char *key_pem = pem_write_key(with_its_key ? key : other);
    return http_server_set_certificate(server, certificate_pem, key_pem, &err);
}

/* The serial number of the server's certificate, or 0 if the handshake fails. */
static long shake_hands(void)
{
    auto_fd int fd = dial("");
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = SSL_new(context);
    long serial = 0;
    int result;

    evutil_make_socket_nonblocking(fd);
    SSL_set_fd(tls, fd);
    while ((result = SSL_connect(tls)) < 0 && SSL_get_error(tls, result) == SSL_ERROR_WANT_READ)
        turn();
    if (result == 1)
        serial = ASN1_INTEGER_get(X509_get0_serialNumber(SSL_get0_peer_certificate(tls)));
    SSL_free(tls);
    SSL_CTX_free(context);
    return serial;
}

static bool answers_plain_text(void)
{
    auto_fd int fd = dial(GET("/"));

    return hears(fd, "HTTP");
}

TEST(tls_swaps_certificates_and_never_speaks_plain_text)
{
    start((struct http_config){.tls = true});
    assert_int_equal(shake_hands(), 0);
    assert_false(answers_plain_text());

    assert_int_equal(set_certificate(1, true), 0);
    assert_int_equal(shake_hands(), 1);
    assert_false(answers_plain_text());
    assert_int_equal(set_certificate(2, false), -EINVAL);
    assert_int_equal(shake_hands(), 1);
    assert_int_equal(set_certificate(3, true), 0);
    assert_int_equal(shake_hands(), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(requests_go_to_their_route_or_get_an_error, stop),
        cmocka_unit_test_teardown(a_port_that_is_taken_is_an_error, stop),
        cmocka_unit_test_teardown(a_reply_may_come_after_its_client_has_gone, stop),
        cmocka_unit_test_teardown(the_deadline_ends_a_trickle_but_not_a_wait_for_our_reply, stop),
        cmocka_unit_test_teardown(one_connection_too_many_closes_the_longest_idle, stop),
        cmocka_unit_test_teardown(unfinished_requests_share_a_budget, stop),
        cmocka_unit_test_teardown(a_head_may_have_16_kib, stop),
        cmocka_unit_test_teardown(short_lines_count_for_the_memory_that_they_take, stop),
        cmocka_unit_test_teardown(requests_that_are_sent_ahead_count_too, stop),
        cmocka_unit_test_teardown(a_connection_is_not_read_while_it_waits_for_our_reply, stop),
        cmocka_unit_test_teardown(replies_that_are_not_taken_share_a_budget, stop),
        cmocka_unit_test_teardown(the_deadline_ends_a_reply_that_is_not_taken, stop),
        cmocka_unit_test_teardown(a_burst_of_connections_takes_no_more_descriptors_than_the_limit,
                                  stop),
        cmocka_unit_test_teardown(tls_swaps_certificates_and_never_speaks_plain_text, stop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
