/* The gRPC server's limits of time and number, met by a client that writes its own frames. */

#include <endian.h>
#include <nghttp2/nghttp2.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/scratch_testing.h"
#include "lib/base/testing.h"
#include "lib/base/text.h"
#include "lib/net/grpc.h"

#define UNUSED __attribute__((unused))
#define SOCKET "./server.sock"
#define SHORT_MS 300
#define HOUR_MS 3600000
#define LARGE_BYTES 100000 /* more than a client's first window */

static struct event_base *base;
static struct grpc_server *server;
static struct VEC(struct grpc_call *) held;

static void hold(struct grpc_call *call, const uint8_t *request UNUSED, size_t length UNUSED,
                 void *data UNUSED)
{
    *vec_add(&held) = call;
}

static void start(int64_t timeout_ms)
{
    static const struct grpc_method methods[] = {{"/hold", hold}, {0}};

    base = event_base_new();
    server = grpc_server_new(base, SOCKET, methods, NULL);
    grpc_server_set_timeout(server, timeout_ms);
    assert_int_equal(grpc_server_listen(server, &(struct error){0}), 0);
    alarm(60); /* ends a test that would wait for ever */
}

static int stop(void **state UNUSED)
{
    vec_foreach(call, &held)
        grpc_reply(*call, NULL, 0);
    vec_done(&held);
    grpc_server_free(server);
    event_base_free(base);
    return 0;
}

static void turn(void)
{
    event_base_loop(base, EVLOOP_NONBLOCK);
}

/* Returns false if the server has closed the connection. */
static bool say(int fd, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length; turn()) {
        ssize_t sent = send(fd, bytes + done, length - done, MSG_DONTWAIT);
        if (sent < 0 && errno != EAGAIN)
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

static bool say_frame(int fd, uint8_t type, uint8_t flags, uint32_t id, const char *payload,
                      uint8_t length)
{
    auto_buffer struct buffer frame = {0};

    buffer_append(&frame, (uint8_t[]){0, 0, length, type, flags}, 5);
    buffer_append(&frame, &(uint32_t){htobe32(id)}, sizeof id);
    buffer_append(&frame, payload, length);
    return say(fd, frame.data, frame.length);
}

static int dial(void)
{
    const struct sockaddr_un address = {AF_UNIX, SOCKET};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    assert_return_code(connect(fd, (const struct sockaddr *)&address, sizeof address), errno);
    return fd;
}

static int dial_and_greet(void)
{
    static const char greeting[] = NGHTTP2_CLIENT_MAGIC "\0\0\0\4\0\0\0\0\0";
    int fd = dial();

    assert_true(say(fd, greeting, sizeof greeting - 1));
    return fd;
}

static bool begin_call(int fd, uint32_t id)
{
    return say_frame(fd, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, id, "\4\5/hold", 7);
}

static bool call(int fd, uint32_t id)
{
    return begin_call(fd, id) &&
           say_frame(fd, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, id, "\0\0\0\0\0", 5);
}

/* Reads until it has seen these bytes, or else until the server closes the connection. */
static bool hears(int fd, const char *wanted, size_t length)
{
    auto_buffer struct buffer heard = {0};

    for (; !memmem(buffer_text(&heard), heard.length, wanted, length); turn(), usleep(200)) {
        char bytes[16384];
        ssize_t got = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);

        if (got == 0 || (got < 0 && errno != EAGAIN))
            return false;
        buffer_append(&heard, bytes, got > 0 ? (size_t)got : 0);
    }
    return true;
}

static bool answers_a_ping(int fd)
{
    return say_frame(fd, NGHTTP2_PING, 0, 0, "any one?", 8) && hears(fd, "any one?", 8);
}

static void await_closing(int fd)
{
    assert_false(hears(fd, "never said", 10));
}

TEST(one_connection_too_many_is_closed_until_another_has_gone)
{
    int fds[GRPC_MAX_CONNECTIONS];

    start(HOUR_MS);
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        assert_true(answers_a_ping(fds[i] = dial_and_greet()));
    auto_fd int extra = dial();
    await_closing(extra);

    close(fds[0]);
    turn();
    assert_true(answers_a_ping(fds[0] = dial_and_greet()));
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        close(fds[i]);
}

TEST(one_call_too_many_is_refused_whatever_its_connection)
{
    static const char refusal[] = "\0\0\4\3\0\0\0\0\1\0\0\0\7"; /* REFUSED_STREAM, of stream 1 */

    start(HOUR_MS);
    auto_fd int first = dial_and_greet(), second = dial_and_greet();
    for (uint32_t i = 0; i < GRPC_MAX_CALLS; i++)
        assert_true(call(first, 2 * i + 1));
    assert_true(answers_a_ping(first) && call(second, 1));
    assert_true(hears(second, refusal, sizeof refusal - 1));
    assert_int_equal(held.count, GRPC_MAX_CALLS);
}

TEST(a_client_that_dawdles_is_closed_but_not_one_that_is_idle_or_waits_for_us)
{
    static const uint8_t large[LARGE_BYTES];

    start(SHORT_MS);
    auto_fd int idle = dial_and_greet(), waiting = dial_and_greet();
    auto_fd int unwilling = dial_and_greet(), unfinished = dial_and_greet(), mute = dial();
    assert_true(call(waiting, 1) && answers_a_ping(waiting));
    assert_true(call(unwilling, 1) && answers_a_ping(unwilling));
    grpc_reply(held.items[--held.count], large, sizeof large);
    assert_true(begin_call(unfinished, 1));

    while (say_frame(unfinished, NGHTTP2_DATA, 0, 1, "", 1))
        usleep(20000);
    await_closing(mute);
    await_closing(unwilling);
    assert_true(answers_a_ping(idle) && answers_a_ping(waiting));
}

/* Each call is refused, since the server is full, and so no call has a deadline. */
TEST(a_client_that_sends_and_never_reads_is_held_up_and_then_closed)
{
    start(SHORT_MS);
    auto_fd int full = dial_and_greet();
    for (uint32_t i = 0; i < GRPC_MAX_CALLS; i++)
        assert_true(call(full, 2 * i + 1));

    auto_fd int deaf = dial_and_greet();
    for (uint32_t id = 1; begin_call(deaf, id); id += 2)
        assert_true(id < 200000);
    assert_true(answers_a_ping(full));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(one_connection_too_many_is_closed_until_another_has_gone, stop),
        cmocka_unit_test_teardown(one_call_too_many_is_refused_whatever_its_connection, stop),
        cmocka_unit_test_teardown(
            a_client_that_dawdles_is_closed_but_not_one_that_is_idle_or_waits_for_us, stop),
        cmocka_unit_test_teardown(a_client_that_sends_and_never_reads_is_held_up_and_then_closed,
                                  stop),
    };
    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
