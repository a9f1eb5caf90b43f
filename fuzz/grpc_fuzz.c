/* The kubelet's end of a connection, which is a socket pair. The input serves twice: as HTTP/2
 * frames, and as the body of one call. */
#include <endian.h>
#include <event2/event.h>
#include <nghttp2/nghttp2.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "fuzz/harness.h"
#include "lib/net/grpc_connection.h"

#define PREFIX_BYTES 5 /* of a message */

struct served {
    size_t echoes;
    struct buffer echoed;
    struct VEC(struct grpc_call *) owed;
};

static void echo(struct grpc_call *call, const uint8_t *request, size_t length, void *data)
{
    struct served *served = data;

    PROPERTY(length <= GRPC_MAX_REQUEST_BYTES);
    served->echoes++;
    buffer_append(&served->echoed, request, length);
    grpc_reply(call, request, length);
}

static void answer_late(struct grpc_call *call, const uint8_t *request UNUSED, size_t length UNUSED,
                        void *data)
{
    *vec_add(&((struct served *)data)->owed) = call;
}

/* Sends the preface and the frames, in three writes, and hangs up. */
static void converse(const char *frames, size_t length, struct served *served)
{
    static const struct grpc_method methods[] = {{"/echo", echo}, {"/late", answer_late}, {0}};
    static const char preface[] = NGHTTP2_CLIENT_MAGIC "\0\0\0\4\0\0\0\0\0";
    struct grpc_connections connections = {.base = xcheck(event_base_new()),
                                           .methods = methods,
                                           .data = served,
                                           .timeout_ms = GRPC_TIMEOUT_MS};
    int ends[2];

    PROPERTY(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    grpc_connections_add(&connections, ends[0]);
    send(ends[1], preface, sizeof preface - 1, MSG_NOSIGNAL);
    for (size_t at = 0, step = length / 3 + 1; at < length; at += step) {
        send(ends[1], frames + at, MIN(step, length - at), MSG_NOSIGNAL);
        event_base_loop(connections.base, EVLOOP_NONBLOCK);
    }
    shutdown(ends[1], SHUT_WR);
    event_base_loop(connections.base, EVLOOP_NONBLOCK);
    vec_foreach(call, &served->owed)
        grpc_fail(*call, GRPC_INVALID_ARGUMENT, "too late\n");
    vec_done(&served->owed);

    PROPERTY(connections.count == 0 && connections.call_count == 0);
    close(ends[1]);
    event_base_free(connections.base);
}

static void add_frame(struct buffer *frames, uint8_t type, uint8_t flags, const char *payload,
                      size_t length)
{
    const uint8_t header[] = {0, (uint8_t)(length >> 8), (uint8_t)length, type, flags, 0, 0, 0, 1};

    buffer_append(frames, header, sizeof header);
    buffer_append(frames, payload, length);
}

static void check_as_body(const char *body, size_t length)
{
    static const char path[] = "\4\5/echo"; /* in HPACK */
    auto_buffer struct buffer frames = {0};
    struct served served = {0};
    uint32_t size = 0;

    add_frame(&frames, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, path, strlen(path));
    for (size_t at = 0, step = 1; at < length; at += step, step = MIN(2 * step, 1024))
        add_frame(&frames, NGHTTP2_DATA, 0, body + at, MIN(step, length - at));
    add_frame(&frames, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, "", 0);
    converse(frames.data, frames.length, &served);

    if (length >= PREFIX_BYTES)
        memcpy(&size, body + 1, sizeof size);
    bool is_message = length == PREFIX_BYTES + (size_t)be32toh(size) && body[0] == 0;
    PROPERTY(served.echoes == is_message);
    if (is_message)
        PROPERTY(served.echoed.length == be32toh(size) &&
                 memcmp(served.echoed.data, body + PREFIX_BYTES, served.echoed.length) == 0);
    buffer_done(&served.echoed);
}

void fuzz_target(const char *bytes, size_t length)
{
    struct served served = {0};

    converse(bytes, length, &served);
    buffer_done(&served.echoed);
    check_as_body(bytes, length);
}
