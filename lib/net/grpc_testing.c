#include "lib/net/grpc_testing.h"

#include <event2/buffer.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/clock.h"
#include "lib/base/testing.h"

#define UNUSED __attribute__((unused))
#define HEADER(name, value) \
    ((nghttp2_nv){(uint8_t *)(name), (uint8_t *)(value), strlen(name), strlen(value), 0})

struct grpc_client {
    struct event_base *base;
    struct sockaddr_un address;
    int fd;
    nghttp2_session *session;
    struct VEC(struct evbuffer *) bodies;
};

static ssize_t transmit(nghttp2_session *session UNUSED, const uint8_t *bytes, size_t length,
                        int flags UNUSED, void *data)
{
    const struct grpc_client *client = data;
    ssize_t sent = send(client->fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    return sent < 0 ? NGHTTP2_ERR_WOULDBLOCK : sent;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length UNUSED, const uint8_t *value, size_t value_length UNUSED,
                     uint8_t flags UNUSED, void *data UNUSED)
{
    struct grpc_answer *answer = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (text_equal((const char *)name, "grpc-message"))
        text_copy(answer->message, sizeof answer->message, (const char *)value);
    if (text_equal((const char *)name, "grpc-status")) {
        answer->status = (int)strtol((const char *)value, NULL, 10);
        answer->complete = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags UNUSED, int32_t id, const uint8_t *bytes,
                   size_t length, void *data UNUSED)
{
    struct grpc_answer *answer = nghttp2_session_get_stream_user_data(session, id);
    buffer_append(&answer->body, bytes, length);
    return 0;
}

struct grpc_client *grpc_client_new(struct event_base *base, const char *socket_path)
{
    struct grpc_client *client = xnew(struct grpc_client);
    client->base = base;
    client->address.sun_family = AF_UNIX;
    text_copy(client->address.sun_path, sizeof client->address.sun_path, socket_path);
    client->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(
        connect(client->fd, (const struct sockaddr *)&client->address, sizeof client->address),
        errno);

    nghttp2_session_callbacks *callbacks;
    assert_int_equal(nghttp2_session_callbacks_new(&callbacks), 0);
    nghttp2_session_callbacks_set_send_callback(callbacks, transmit);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    assert_int_equal(nghttp2_session_client_new(&client->session, callbacks, client), 0);
    nghttp2_session_callbacks_del(callbacks);
    assert_int_equal(nghttp2_submit_settings(client->session, 0, NULL, 0), 0);
    return client;
}

void grpc_client_free(struct grpc_client *client)
{
    nghttp2_session_del(client->session);
    vec_foreach(body, &client->bodies)
        evbuffer_free(*body);
    vec_done(&client->bodies);
    close(client->fd);
    free(client);
}

static ssize_t read_body(nghttp2_session *session UNUSED, int32_t id UNUSED, uint8_t *to,
                         size_t room, uint32_t *flags, nghttp2_data_source *source,
                         void *data UNUSED)
{
    int length = evbuffer_remove(source->ptr, to, room);
    if (evbuffer_get_length(source->ptr) == 0)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return length;
}

void grpc_client_send(struct grpc_client *client, const char *method, const void *body,
                      size_t length, struct grpc_answer *answer)
{
    const nghttp2_nv headers[] = {
        HEADER(":method", "POST"),
        HEADER(":scheme", "http"),
        HEADER(":path", method),
        HEADER(":authority", client->address.sun_path),
        HEADER("content-type", "application/grpc"),
    };
    struct evbuffer *copy = *vec_add(&client->bodies) = xcheck(evbuffer_new());
    const nghttp2_data_provider provider = {.source.ptr = copy, .read_callback = read_body};

    evbuffer_add(copy, body, length);
    *answer = (struct grpc_answer){.status = -1};
    assert_true(nghttp2_submit_request(client->session, NULL, headers, ARRAY_SIZE(headers),
                                       &provider, answer) > 0);
}

void grpc_client_call(struct grpc_client *client, const char *method, const void *message,
                      size_t length, struct grpc_answer *answer)
{
    auto_buffer struct buffer body = {0};
    const uint32_t size = htobe32((uint32_t)length);

    buffer_append(&body, "", 1);
    buffer_append(&body, &size, sizeof size);
    buffer_append(&body, message, length);
    grpc_client_send(client, method, body.data, body.length, answer);
}

void grpc_client_wait(struct grpc_client *client, const bool *flag)
{
    for (int64_t give_up_ms = clock_monotonic_ms() + 60000; !*flag;) {
        uint8_t bytes[16384];

        assert_true(clock_monotonic_ms() < give_up_ms);
        assert_int_equal(nghttp2_session_send(client->session), 0);
        event_base_loop(client->base, EVLOOP_NONBLOCK);
        ssize_t length = recv(client->fd, bytes, sizeof bytes, MSG_DONTWAIT);
        if (length > 0)
            assert_int_equal(nghttp2_session_mem_recv(client->session, bytes, (size_t)length),
                             length);
    }
}
