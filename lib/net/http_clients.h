/* The HTTP server's open connections. libevent bounds neither their number, nor the time that a
 * request may take to trickle in, nor the memory that unfinished requests and untaken replies hold
 * together. */
#pragma once

#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/map.h"

struct http_clients {
    int64_t max_count, max_held_bytes, timeout_ms;
    struct evconnlistener *listener;

    struct pointers list; /* that which has waited longest comes first */
    int64_t held_bytes;
};

/* Call it from libevent's callback that makes the stream for a new connection. */
void http_clients_add(struct http_clients *clients, struct bufferevent *stream);

/* A connection is busy from a whole request until its reply: it is neither read nor closed. Call
 * the second before the reply is sent. `connection` is NULL if the client has gone. */
void http_clients_note_request(struct http_clients *clients, struct evhttp_connection *connection);
void http_clients_note_reply(struct http_clients *clients, struct evhttp_connection *connection,
                             size_t length);

void http_clients_done(struct http_clients *clients); /* after evhttp_free */
