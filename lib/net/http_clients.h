/* The HTTP server's open connections. libevent bounds neither their number, nor the time that a
 * request may take to trickle in, nor the memory that unfinished requests hold together. */
#pragma once

#include <event2/bufferevent.h>
#include <event2/http.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/map.h"

struct http_clients {
    int64_t max_count, max_held_bytes, timeout_ms;

    struct pointers list; /* that which has waited longest comes first */
    int64_t held_bytes;
};

/* Call it from libevent's callback that makes the stream for a new connection. */
void http_clients_add(struct http_clients *clients, struct bufferevent *stream);

/* A connection is busy from a whole request until its reply, and is not closed meanwhile. */
void http_clients_set_busy(struct http_clients *clients, struct evhttp_connection *connection,
                           bool busy);

void http_clients_done(struct http_clients *clients); /* after evhttp_free */
