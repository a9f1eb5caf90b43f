#include "lib/net/grpc_connection.h"

#include <endian.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <nghttp2/nghttp2.h>

#include "lib/base/text.h"
#include "lib/net/timer.h"

#define UNUSED __attribute__((unused))

enum {
    MAX_UNSENT_BYTES = 256 * 1024,
    PREFIX_BYTES = 5, /* before a message: whether it is compressed, and its length */
};

struct grpc_connection {
    LIST_ENTRY(grpc_connection) link;
    struct grpc_connections *owner;
    struct bufferevent *stream;
    nghttp2_session *session;
    struct timer *flush; /* nghttp2 must not be asked to send from within its callbacks */
    struct timer *greeting_deadline;
    LIST_HEAD(, grpc_call) calls;
};

enum call_state {
    CALL_RECEIVING,
    CALL_HANDLING,
    CALL_ANSWERED
};

struct grpc_call {
    LIST_ENTRY(grpc_call) link;
    struct grpc_connections *owner;
    struct grpc_connection *connection; /* NULL once the client has gone */
    int32_t id;
    enum call_state state;
    const struct grpc_method *method;
    struct buffer body; /* the request, and then the reply */
    size_t sent;
    struct timer *deadline; /* runs while it is the client's turn */
};

static void connection_free(struct grpc_connection *connection);

static void on_late_greeting(void *connection)
{
    connection_free(connection);
}

/* A client that has stopped within a frame could not be told to end just the one call. */
static void on_late_call(void *call)
{
    connection_free(((struct grpc_call *)call)->connection);
}

static void call_free(struct grpc_call *call)
{
    call->owner->call_count--;
    timer_free(call->deadline);
    buffer_done(&call->body);
    free(call);
}

/* A call whose handler still owes an answer lives until that comes. */
static void call_detach(struct grpc_call *call)
{
    LIST_REMOVE(call, link);
    call->connection = NULL;
    if (call->state != CALL_HANDLING)
        call_free(call);
}

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

static void answer(struct grpc_call *call, const nghttp2_nv *headers, size_t count,
                   const nghttp2_data_provider *body)
{
    struct grpc_connection *connection = call->connection;
    if (!connection) {
        call_free(call);
        return;
    }
    call->state = CALL_ANSWERED;
    timer_start(call->deadline, call->owner->timeout_ms);
    if (nghttp2_submit_response(connection->session, call->id, headers, count, body) != 0)
        nghttp2_submit_rst_stream(connection->session, 0, call->id, NGHTTP2_INTERNAL_ERROR);
    timer_start(connection->flush, 0);
}

static ssize_t read_reply(nghttp2_session *session, int32_t id, uint8_t *to, size_t room,
                          uint32_t *flags, nghttp2_data_source *source, void *data UNUSED)
{
    struct grpc_call *call = source->ptr;
    size_t left = call->body.length - call->sent;
    size_t length = left < room ? left : room;

    memcpy(to, call->body.data + call->sent, length);
    call->sent += length;
    if (length == left) {
        nghttp2_nv trailer = header("grpc-status", "0");
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (nghttp2_submit_trailer(session, id, &trailer, 1) != 0)
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)length;
}

void grpc_reply(struct grpc_call *call, const uint8_t *reply, size_t length)
{
    const uint8_t compressed = 0;
    const uint32_t size = htobe32((uint32_t)length);

    buffer_append(&call->body, &compressed, sizeof compressed);
    buffer_append(&call->body, &size, sizeof size);
    buffer_append(&call->body, reply, length);

    const nghttp2_nv headers[] = {header(":status", "200"),
                                  header("content-type", "application/grpc")};
    answer(call, headers, ARRAY_SIZE(headers),
           &(nghttp2_data_provider){.source.ptr = call, .read_callback = read_reply});
}

void grpc_fail(struct grpc_call *call, enum grpc_status status, const char *message)
{
    auto_free char *code = xasprintf("%d", status);
    auto_buffer struct buffer escaped = {0};
    for (const unsigned char *c = (const unsigned char *)message; *c; c++)
        buffer_printf(&escaped, *c < ' ' || *c > '~' || *c == '%' ? "%%%02X" : "%c", *c);

    const nghttp2_nv headers[] = {
        header(":status", "200"),
        header("content-type", "application/grpc"),
        header("grpc-status", code),
        header("grpc-message", buffer_text(&escaped)),
    };
    answer(call, headers, ARRAY_SIZE(headers), NULL);
}

static bool is_one_message(const struct buffer *body)
{
    uint32_t size;
    if (body->length < PREFIX_BYTES || body->data[0] != 0)
        return false;
    memcpy(&size, body->data + 1, sizeof size);
    return be32toh(size) == body->length - PREFIX_BYTES;
}

static void dispatch(struct grpc_call *call)
{
    auto_buffer struct buffer request = call->body;
    call->body = (struct buffer){0};

    if (!is_one_message(&request)) {
        grpc_fail(call, GRPC_INVALID_ARGUMENT, "the request is not one uncompressed message");
        return;
    }
    call->state = CALL_HANDLING;
    timer_stop(call->deadline);
    call->method->handle(call, (const uint8_t *)request.data + PREFIX_BYTES,
                         request.length - PREFIX_BYTES, call->owner->data);
}

static struct grpc_call *receiving_call(nghttp2_session *session, int32_t id)
{
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, id);
    return call && call->state == CALL_RECEIVING ? call : NULL;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    struct grpc_connection *connection = data;

    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (connection->owner->call_count >= GRPC_MAX_CALLS)
        return nghttp2_submit_rst_stream(session, 0, frame->hd.stream_id, NGHTTP2_REFUSED_STREAM);

    struct grpc_call *call = xnew(struct grpc_call);
    call->owner = connection->owner;
    call->connection = connection;
    call->id = frame->hd.stream_id;
    call->deadline = timer_new(call->owner->base, on_late_call, call);
    timer_start(call->deadline, call->owner->timeout_ms);
    call->owner->call_count++;
    LIST_INSERT_HEAD(&connection->calls, call, link);
    return nghttp2_session_set_stream_user_data(session, call->id, call);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length UNUSED, const uint8_t *value, size_t value_length UNUSED,
                     uint8_t flags UNUSED, void *data UNUSED)
{
    struct grpc_call *call = receiving_call(session, frame->hd.stream_id);

    /* nghttp2 terminates both strings. */
    if (call && text_equal((const char *)name, ":path"))
        for (const struct grpc_method *method = call->owner->methods; method->path; method++)
            if (text_equal((const char *)value, method->path))
                call->method = method;
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags UNUSED, int32_t id, const uint8_t *bytes,
                   size_t length, void *data UNUSED)
{
    struct grpc_call *call = receiving_call(session, id);

    if (call && call->body.length + length > PREFIX_BYTES + GRPC_MAX_REQUEST_BYTES)
        grpc_fail(call, GRPC_RESOURCE_EXHAUSTED, "the request is too large");
    else if (call)
        buffer_append(&call->body, bytes, length);
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    const struct grpc_connection *connection = data;
    struct grpc_call *call = receiving_call(session, frame->hd.stream_id);

    if (frame->hd.type == NGHTTP2_SETTINGS)
        timer_stop(connection->greeting_deadline);
    if (!call || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;

    /* The client of a streaming method may wait for an answer before it ends its request. */
    if (!call->method)
        grpc_fail(call, GRPC_UNIMPLEMENTED, "no such method");
    else if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        dispatch(call);
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t code UNUSED,
                           void *data UNUSED)
{
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, id);
    if (call)
        call_detach(call);
    return 0;
}

static void connection_free(struct grpc_connection *connection)
{
    nghttp2_session_del(connection->session);
    for (struct grpc_call *call = LIST_FIRST(&connection->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        call_detach(call);
    }
    LIST_REMOVE(connection, link);
    connection->owner->count--;
    timer_free(connection->flush);
    timer_free(connection->greeting_deadline);
    bufferevent_free(connection->stream);
    free(connection);
}

static void flush(void *data)
{
    struct grpc_connection *connection = data;
    struct evbuffer *output = bufferevent_get_output(connection->stream);
    const uint8_t *bytes;
    ssize_t length = 0;

    while (evbuffer_get_length(output) < MAX_UNSENT_BYTES &&
           (length = nghttp2_session_mem_send(connection->session, &bytes)) > 0)
        if (evbuffer_add(output, bytes, (size_t)length) < 0)
            abort();

    /* nghttp2 would queue answers without end for a client that sends and does not read. */
    if (evbuffer_get_length(output) < MAX_UNSENT_BYTES)
        bufferevent_enable(connection->stream, EV_READ);
    else
        bufferevent_disable(connection->stream, EV_READ);

    bool finished = evbuffer_get_length(output) == 0 &&
                    !nghttp2_session_want_read(connection->session) &&
                    !nghttp2_session_want_write(connection->session);
    if (length < 0 || finished)
        connection_free(connection);
}

static void on_readable(struct bufferevent *stream, void *data)
{
    struct grpc_connection *connection = data;
    struct evbuffer *input = bufferevent_get_input(stream);
    size_t length = evbuffer_get_length(input);

    ssize_t used =
        nghttp2_session_mem_recv(connection->session, evbuffer_pullup(input, -1), length);
    evbuffer_drain(input, length);
    if (used < 0)
        connection_free(connection);
    else
        flush(connection);
}

static void on_written(struct bufferevent *stream UNUSED, void *data)
{
    flush(data);
}

static void on_closed(struct bufferevent *stream UNUSED, short events UNUSED, void *data)
{
    connection_free(data);
}

/* Each of these calls fails only when memory runs out. */
static nghttp2_session *session_new(struct grpc_connection *connection)
{
    const nghttp2_settings_entry limit = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, GRPC_MAX_CALLS};
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    nghttp2_session *session;

    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0)
        abort();
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    /* Some clients send the socket's path as :authority, which HTTP's rules would refuse. */
    nghttp2_option_set_no_http_messaging(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);

    if (nghttp2_session_server_new2(&session, callbacks, connection, options) != 0 ||
        nghttp2_submit_settings(session, 0, &limit, 1) != 0)
        abort();
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    return session;
}

void grpc_connections_add(struct grpc_connections *connections, int fd)
{
    if (connections->count >= GRPC_MAX_CONNECTIONS) {
        close(fd);
        return;
    }

    const struct timeval timeout = {connections->timeout_ms / 1000,
                                    connections->timeout_ms % 1000 * 1000};
    struct grpc_connection *connection = xnew(struct grpc_connection);
    connection->owner = connections;
    connection->session = session_new(connection);
    connection->flush = timer_new(connections->base, flush, connection);
    connection->greeting_deadline = timer_new(connections->base, on_late_greeting, connection);
    connection->stream =
        xcheck(bufferevent_socket_new(connections->base, fd, BEV_OPT_CLOSE_ON_FREE));
    LIST_INSERT_HEAD(&connections->list, connection, link);
    connections->count++;

    bufferevent_setcb(connection->stream, on_readable, on_written, on_closed, connection);
    bufferevent_set_timeouts(connection->stream, NULL, &timeout);
    bufferevent_enable(connection->stream, EV_READ);
    timer_start(connection->greeting_deadline, connections->timeout_ms);
    timer_start(connection->flush, 0);
}

void grpc_connections_done(struct grpc_connections *connections)
{
    for (struct grpc_connection *one = LIST_FIRST(&connections->list), *next; one; one = next) {
        next = LIST_NEXT(one, link);
        connection_free(one);
    }
}
