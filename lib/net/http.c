#include "lib/net/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "lib/base/text.h"
#include "lib/net/http_clients.h"
#include "lib/net/listen.h"
#include "lib/net/pem.h"

enum {
    DEFAULT_MAX_BODY_BYTES = 64 << 10,
    DEFAULT_MAX_CONNECTIONS = 256,
    DEFAULT_TIMEOUT_MS = 30000,
    MAX_HEADER_BYTES = 16 << 10,
    MAX_FULL_BODIES = 4, /* that may be on their way at once */
};

struct route {
    enum evhttp_cmd_type method;
    const char *path;
    http_handler_fn *handler;
    void *data;
};

struct http_server {
    struct evhttp *http;
    SSL_CTX *tls; /* NULL for plain HTTP */
    int64_t port;
    struct http_clients clients;
    struct VEC(struct route) routes;
};

struct http_request {
    struct http_server *server;
    struct evhttp_request *raw;
};

DEFINE_CLEANUP(SSL_CTX *, SSL_CTX_free)

static SSL_CTX *tls_context_new(void)
{
    SSL_CTX *context = xcheck(SSL_CTX_new(TLS_server_method()));

    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

/* Given NULL, libevent would serve the connection in plain text, so every failure aborts. */
static struct bufferevent *make_stream(struct event_base *base, void *data)
{
    struct http_server *server = data;
    struct bufferevent *stream;

    if (server->tls)
        stream = bufferevent_openssl_socket_new(base, -1, xcheck(SSL_new(server->tls)),
                                                BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    else
        stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    http_clients_add(&server->clients, xcheck(stream));
    return stream;
}

static void on_request(struct evhttp_request *raw, void *data)
{
    struct http_server *server = data;
    struct http_request *request = xnew(struct http_request);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(raw));
    bool path_known = false;

    *request = (struct http_request){server, raw};
    http_clients_note_request(&server->clients, evhttp_request_get_connection(raw));
    vec_foreach(route, &server->routes) {
        if (!text_equal(route->path, path))
            continue;
        if (route->method == evhttp_request_get_command(raw)) {
            route->handler(request, route->data);
            return;
        }
        path_known = true;
    }
    if (path_known)
        http_reply_text(request, HTTP_BADMETHOD, "method not allowed\n");
    else
        http_reply_text(request, HTTP_NOTFOUND, "not found\n");
}

static int64_t or_default(int64_t value, int64_t fallback)
{
    return value > 0 ? value : fallback;
}

static void set_limits(struct http_server *server, const struct http_config *config)
{
    struct http_clients *clients = &server->clients;
    int64_t max_body_bytes = or_default(config->max_body_bytes, DEFAULT_MAX_BODY_BYTES);

    clients->max_count = or_default(config->max_connections, DEFAULT_MAX_CONNECTIONS);
    clients->timeout_ms = or_default(config->timeout_ms, DEFAULT_TIMEOUT_MS);
    clients->max_held_bytes =
        MAX_FULL_BODIES * max_body_bytes + clients->max_count * MAX_HEADER_BYTES;
    evhttp_set_max_body_size(server->http, max_body_bytes);
    evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST);

    /* Only so that libevent's own default never comes before our deadline. */
    evhttp_set_timeout(server->http, (int)(clients->timeout_ms / 1000 + 60));
}

int http_server_new(struct event_base *base, const struct http_config *config,
                    struct http_server **ret, struct error *err)
{
    int fd = listen_tcp(config->address, config->port, err);
    if (fd < 0)
        return fd;

    struct http_server *server = xnew(struct http_server);
    server->http = xcheck(evhttp_new(base));
    server->tls = config->tls ? tls_context_new() : NULL;
    server->port = listen_port(fd);
    set_limits(server, config);
    evhttp_set_bevcb(server->http, make_stream, server);
    evhttp_set_gencb(server->http, on_request, server);
    server->clients.listener = evhttp_bound_socket_get_listener(
        xcheck(evhttp_accept_socket_with_handle(server->http, fd)));
    *ret = server;
    return 0;
}

void http_server_free(struct http_server *server)
{
    if (!server)
        return;
    evhttp_free(server->http);
    http_clients_done(&server->clients);
    SSL_CTX_free(server->tls);
    vec_done(&server->routes);
    free(server);
}

int64_t http_server_port(const struct http_server *server)
{
    return server->port;
}

int http_server_set_certificate(struct http_server *server, const char *certificate,
                                const char *key, struct error *err)
{
    auto_x509 X509 *parsed_certificate = pem_read_certificate(certificate);
    auto_key EVP_PKEY *parsed_key = pem_read_key(key);
    auto_cleanup(SSL_CTX_freep) SSL_CTX *context = tls_context_new();

    if (!server->tls)
        return error_set(err, EINVAL, "the server does not use TLS");
    if (!parsed_certificate || !parsed_key)
        return error_set(err, EBADMSG, "the %s is not PEM", parsed_key ? "certificate" : "key");
    if (!SSL_CTX_use_cert_and_key(context, parsed_certificate, parsed_key, NULL, 1)) {
        const char *reason = ERR_reason_error_string(ERR_peek_last_error());

        ERR_clear_error();
        return error_set(err, EINVAL, "use the certificate: %s", reason ? reason : "refused");
    }
    SSL_CTX_free(server->tls);
    server->tls = take(context);
    return 0;
}

void http_server_route(struct http_server *server, enum http_method method, const char *path,
                       http_handler_fn *handler, void *data)
{
    *vec_add(&server->routes) =
        (struct route){method == HTTP_GET ? EVHTTP_REQ_GET : EVHTTP_REQ_POST, path, handler, data};
}

const char *http_request_body(struct http_request *request, size_t *ret_length)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request->raw);

    *ret_length = evbuffer_get_length(input);
    return *ret_length ? xcheck(evbuffer_pullup(input, -1)) : "";
}

void http_reply(struct http_request *request, int status, const char *content_type,
                const void *body, size_t length)
{
    struct evhttp_request *raw = request->raw;

    http_clients_note_reply(&request->server->clients, evhttp_request_get_connection(raw), length);
    if (evhttp_add_header(evhttp_request_get_output_headers(raw), "Content-Type", content_type) ||
        evbuffer_add(evhttp_request_get_output_buffer(raw), body, length))
        abort(); /* out of memory */
    evhttp_send_reply(raw, status, NULL, NULL);
    free(request);
}

void http_reply_text(struct http_request *request, int status, const char *text)
{
    http_reply(request, status, "text/plain; charset=utf-8", text, strlen(text));
}
