/* The HTTP/2 side of the gRPC server: its connections and their calls. */
#pragma once

#include <sys/queue.h>

#include "lib/net/grpc.h"

struct grpc_connections {
    struct event_base *base;
    const struct grpc_method *methods;
    void *data;
    int64_t timeout_ms;

    LIST_HEAD(, grpc_connection) list;
    int count;
    int call_count; /* with those that have outlived their connection */
};

/* Takes the socket, and closes it if there are too many. */
void grpc_connections_add(struct grpc_connections *connections, int fd);

void grpc_connections_done(struct grpc_connections *connections); /* answer every call first */
