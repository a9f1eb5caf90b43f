/* A gRPC server for unary calls on a Unix socket. It bounds its connections, its calls, the size
 * of a request and the time that a client may take, and knows nothing of protocol buffers. */
#pragma once

#include <event2/event.h>
#include <stdint.h>

#include "lib/base/error.h"

#define GRPC_MAX_REQUEST_BYTES ((size_t)64 * 1024)
#define GRPC_MAX_CONNECTIONS 32
#define GRPC_MAX_CALLS 1024
#define GRPC_TIMEOUT_MS 30000

struct grpc_server;
struct grpc_call;

enum grpc_status {
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_UNIMPLEMENTED = 12,
};

struct grpc_method {
    const char *path; /* "/package.Service/Method" */
    /* Must answer exactly once, now or later, even if the client has gone by then. The request is
     * borrowed until it returns. */
    void (*handle)(struct grpc_call *call, const uint8_t *request, size_t length, void *data);
};

/* `methods` ends with a NULL path, and must outlive the server. All others are UNIMPLEMENTED. */
struct grpc_server *grpc_server_new(struct event_base *base, const char *socket_path,
                                    const struct grpc_method *methods, void *data);

/* A connection is closed if its client takes longer to greet, to send a request that it has begun,
 * or to take a reply. One that is idle stays. Call it before listening. */
void grpc_server_set_timeout(struct grpc_server *server, int64_t timeout_ms);

/* Listens on the socket, which only its owner may use, in place of whatever is at its path. Does
 * nothing if its own socket is still there, so call it again to repair one that was removed. */
int grpc_server_listen(struct grpc_server *server, struct error *err);

void grpc_server_free(struct grpc_server *server); /* removes its socket; accepts NULL */

/* Both copy their arguments and end the call. */
void grpc_reply(struct grpc_call *call, const uint8_t *reply, size_t length);
void grpc_fail(struct grpc_call *call, enum grpc_status status, const char *message);
