/* An HTTP/1.1 server, plain or over TLS, with bounds on what its clients can make it hold. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

struct http_server;
struct http_request;

/* A limit of 0 takes its default. */
struct http_config {
    const char *address; /* numeric; NULL: every address, IPv6 and IPv4 */
    int64_t port;        /* 0: any that is free */
    bool tls;            /* handshakes fail until a certificate is set */

    int64_t max_body_bytes;  /* 64 KiB */
    int64_t max_connections; /* 256. One more closes that which has waited longest */
    int64_t timeout_ms;      /* 30 s, to take a reply and send the whole of the next request */
};

int http_server_new(struct event_base *base, const struct http_config *config,
                    struct http_server **ret, struct error *err);
void http_server_free(struct http_server *server); /* reply to every request first */

int64_t http_server_port(const struct http_server *server);

/* Takes PEM. Open connections keep the old certificate, and so does the server on failure. */
int http_server_set_certificate(struct http_server *server, const char *certificate,
                                const char *key, struct error *err);

enum http_method {
    HTTP_GET,
    HTTP_POST
};

/* Must call http_reply exactly once, now or later, even if the client has gone by then. */
typedef void http_handler_fn(struct http_request *request, void *data);

/* `path` is matched whole, without the query, and must outlive the server. */
void http_server_route(struct http_server *server, enum http_method method, const char *path,
                       http_handler_fn *handler, void *data);

/* Borrowed until the reply. Never NULL, and not terminated. */
const char *http_request_body(struct http_request *request, size_t *ret_length);

/* Both copy the body and free the request. */
void http_reply(struct http_request *request, int status, const char *content_type,
                const void *body, size_t length);
void http_reply_text(struct http_request *request, int status, const char *text);
