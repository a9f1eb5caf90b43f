#include "lib/net/grpc.h"

#include <signal.h>
#include <sys/stat.h>

#include "lib/base/scratch_testing.h"
#include "lib/base/testing.h"
#include "lib/net/grpc_testing.h"

#define SOCKET "./server.sock"
#define auto_answer auto_cleanup(answer_done)

static struct event_base *base;
static struct grpc_server *server;
static struct grpc_client *client;
static struct grpc_call *held;
static bool holding;

static void answer_done(struct grpc_answer *answer)
{
    buffer_done(&answer->body);
}

static void echo(struct grpc_call *call, const uint8_t *request, size_t length,
                 void *data __attribute__((unused)))
{
    if (length == 4 && memcmp(request, "hold", 4) == 0) {
        held = call;
        holding = true;
    } else {
        grpc_reply(call, request, length);
    }
}

static int setup(void **state __attribute__((unused)))
{
    static const struct grpc_method methods[] = {{"/Test/Echo", echo}, {0}};
    struct error err;

    holding = false;
    base = event_base_new();
    server = grpc_server_new(base, SOCKET, methods, NULL);
    assert_int_equal(grpc_server_listen(server, &err), 0);
    client = grpc_client_new(base, SOCKET);
    return 0;
}

static int teardown(void **state __attribute__((unused)))
{
    grpc_client_free(client);
    grpc_server_free(server);
    event_base_free(base);
    return 0;
}

static void assert_echoes(void)
{
    auto_answer struct grpc_answer answer;
    grpc_client_call(client, "/Test/Echo", "abc", 3, &answer);
    grpc_client_wait(client, &answer.complete);
    assert_int_equal(answer.status, GRPC_OK);
    assert_int_equal(answer.body.length, 8);
    assert_memory_equal(answer.body.data, "\0\0\0\0\3abc", 8);
}

static void reconnect(void)
{
    grpc_client_free(client);
    client = grpc_client_new(base, SOCKET);
}

TEST(bad_requests_fail_alone)
{
    static const struct {
        const char *rule, *method, *body;
        size_t length;
        int status;
    } cases[] = {
        {"an empty message is one", "/Test/Echo", "\0\0\0\0\0", 5, GRPC_OK},
        {"an unknown method", "/Test/Other", "\0\0\0\0\0", 5, GRPC_UNIMPLEMENTED},
        {"no message", "/Test/Echo", "", 0, GRPC_INVALID_ARGUMENT},
        {"a message that is cut short", "/Test/Echo", "\0\0\0\0\2a", 6, GRPC_INVALID_ARGUMENT},
        {"two messages", "/Test/Echo", "\0\0\0\0\0\0\0\0\0\0", 10, GRPC_INVALID_ARGUMENT},
        {"a compressed message", "/Test/Echo", "\1\0\0\0\1a", 6, GRPC_INVALID_ARGUMENT},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_answer struct grpc_answer answer;
        grpc_client_send(client, cases[i].method, cases[i].body, cases[i].length, &answer);
        grpc_client_wait(client, &answer.complete);
        assert_row(cases[i].rule, answer.status == cases[i].status);
        assert_echoes();
    }
}

TEST(a_request_may_reach_the_limit_and_no_more)
{
    auto_free char *big = xcalloc(GRPC_MAX_REQUEST_BYTES + 1, 1);
    auto_answer struct grpc_answer largest, larger;

    grpc_client_call(client, "/Test/Echo", big, GRPC_MAX_REQUEST_BYTES, &largest);
    grpc_client_call(client, "/Test/Echo", big, GRPC_MAX_REQUEST_BYTES + 1, &larger);
    grpc_client_wait(client, &largest.complete);
    grpc_client_wait(client, &larger.complete);
    assert_int_equal(largest.body.length, GRPC_MAX_REQUEST_BYTES + 5);
    assert_int_equal(larger.status, GRPC_RESOURCE_EXHAUSTED);
}

TEST(a_slow_call_holds_up_no_other)
{
    auto_answer struct grpc_answer slow;

    grpc_client_call(client, "/Test/Echo", "hold", 4, &slow);
    grpc_client_wait(client, &holding);
    assert_echoes();
    assert_false(slow.complete);

    grpc_fail(held, GRPC_INVALID_ARGUMENT, "100%\nlate");
    grpc_client_wait(client, &slow.complete);
    assert_string_equal(slow.message, "100%25%0Alate");
}

TEST(a_call_can_be_answered_after_its_client_has_gone)
{
    struct grpc_answer never;

    grpc_client_call(client, "/Test/Echo", "hold", 4, &never);
    grpc_client_wait(client, &holding);
    reconnect();
    assert_echoes();
    grpc_reply(held, (const uint8_t *)"late", 4);
    assert_echoes();
}

TEST(the_socket_is_private_and_is_made_again_only_if_it_is_gone)
{
    struct stat first, second;
    struct error err;

    assert_int_equal(stat(SOCKET, &first), 0);
    assert_int_equal(first.st_mode & 0077, 0);
    assert_int_equal(grpc_server_listen(server, &err), 0);
    assert_int_equal(stat(SOCKET, &second), 0);
    assert_int_equal(first.st_ino, second.st_ino);

    assert_int_equal(unlink(SOCKET), 0);
    assert_int_equal(grpc_server_listen(server, &err), 0);
    reconnect();
    assert_echoes();
}

#define server_test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(bad_requests_fail_alone),
        server_test(a_request_may_reach_the_limit_and_no_more),
        server_test(a_slow_call_holds_up_no_other),
        server_test(a_call_can_be_answered_after_its_client_has_gone),
        server_test(the_socket_is_private_and_is_made_again_only_if_it_is_gone),
    };
    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
