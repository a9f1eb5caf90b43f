#include "lib/kube/transport.h"

#include <curl/curl.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "lib/net/timer.h"

#define MAX_BODY_BYTES (64 << 20)
#define MAX_KEPT_CONNECTIONS 96L /* for the calls in flight, and the watches */
#define CONNECT_TIMEOUT_S 10L

/* A peer that has vanished is noticed within half a minute, on a quiet watch too. */
#define KEEPALIVE_IDLE_S 15L
#define KEEPALIVE_INTERVAL_S 5L
#define UNACKNOWLEDGED_MS 25000

/* Less than a request's usual timeout, so that once one connection has proved silent, those that
 * lay idle beside it are not tried in turn. */
#define MAX_IDLE_S 25L

struct transport {
    struct event_base *base;
    const struct credentials *credentials;
    char *user_agent;
    char *origin;      /* what stands before a request's path */
    char *host_header; /* these two lead to the real host when the origin has another name */
    struct curl_slist *route;
    const char *proxy; /* NULL: as the environment says */
    CURLM *multi;
    struct timer *timer;
};

struct exchange {
    struct transport *transport;
    CURL *easy;
    struct curl_slist *headers;
    struct exchange_response response;
    struct event *news; /* libcurl forbids most calls from its callbacks, so we report later */
    exchange_progress_fn *progress;
    void *data;
    char failure[CURL_ERROR_SIZE];
};

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)

static void end_exchange(struct exchange *exchange, const char *failure)
{
    exchange->response.ended = true;
    if (!exchange->response.failure)
        exchange->response.failure = failure;
    event_active(exchange->news, 0, 0);
}

static void drive(struct transport *transport, curl_socket_t fd, int ready)
{
    int count;

    curl_multi_socket_action(transport->multi, fd, ready, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(transport->multi, &count));) {
        char *owner = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct exchange *exchange = (struct exchange *)owner;

        if (message->data.result == CURLE_OK)
            end_exchange(exchange, NULL);
        else if (*exchange->failure)
            end_exchange(exchange, exchange->failure);
        else
            end_exchange(exchange, curl_easy_strerror(message->data.result));
    }
}

static void on_socket_ready(evutil_socket_t fd, short what, void *transport)
{
    drive(transport, fd,
          (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(void *transport)
{
    drive(transport, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *data, void *old_event)
{
    struct transport *transport = data;
    struct event *event = NULL;

    (void)easy;
    if (old_event)
        event_free(old_event);
    if (wanted != CURL_POLL_REMOVE) {
        int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
        event = xcheck(
            event_new(transport->base, fd, (short)(what | EV_PERSIST), on_socket_ready, transport));
        event_add(event, NULL);
    }
    curl_multi_assign(transport->multi, fd, event);
    return 0;
}

static int set_timer(CURLM *multi, long delay_ms, void *data)
{
    struct transport *transport = data;

    (void)multi;
    if (delay_ms < 0)
        timer_stop(transport->timer);
    else
        timer_start(transport->timer, delay_ms);
    return 0;
}

static bool is_loopback(const char *host)
{
    return text_equal(host, "localhost") || text_equal(host, "[::1]") ||
           (text_starts_with(host, "127.") && !host[strspn(host, ".0123456789")]);
}

static int plan_route(struct transport *transport, struct error *err)
{
    const struct credentials *credentials = transport->credentials;
    auto_cleanup(curl_url_cleanupp) CURLU *url = xcheck(curl_url());
    auto_cleanup(curl_freep) char *host = NULL, *port = NULL, *origin = NULL;

    if (curl_url_set(url, CURLUPART_URL, credentials->server, 0) ||
        curl_url_get(url, CURLUPART_HOST, &host, 0) ||
        curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT))
        return error_set(err, EINVAL, "server \"%s\" is not a valid URL", credentials->server);

    /* As in kubectl, the environment's proxy is not for this machine's own addresses. */
    transport->proxy = !credentials->proxy && is_loopback(host) ? "" : credentials->proxy;

    /* libcurl verifies the name in the URL, so that name goes there and the route leads back. */
    if (credentials->server_name) {
        auto_free char *route = xasprintf("::%s:%s", host, port);
        transport->route = xcheck(curl_slist_append(NULL, route));
        transport->host_header = xasprintf("Host: %s:%s", host, port);
        if (curl_url_set(url, CURLUPART_HOST, credentials->server_name, 0))
            return error_set(err, EINVAL, "tls-server-name \"%s\" is not a host name",
                             credentials->server_name);
    }
    curl_url_get(url, CURLUPART_URL, &origin, 0);
    transport->origin = xstrndup(xcheck(origin), strlen(origin) - text_ends_with(origin, "/"));
    return 0;
}

int transport_new(struct event_base *base, const struct credentials *credentials,
                  const char *user_agent, struct transport **ret, struct error *err)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return error_set(err, EIO, "start libcurl: %s", curl_easy_strerror(code));

    struct transport *transport = xnew(struct transport);
    *transport = (struct transport){
        .base = base,
        .credentials = credentials,
        .user_agent = xstrdup(user_agent),
        .multi = xcheck(curl_multi_init()),
        .timer = timer_new(base, on_timer, transport),
    };
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_MAXCONNECTS, MAX_KEPT_CONNECTIONS);
    if (plan_route(transport, err) < 0) {
        transport_free(transport);
        return -err->code;
    }
    *ret = transport;
    return 0;
}

void transport_free(struct transport *transport)
{
    if (!transport)
        return;
    curl_multi_cleanup(transport->multi);
    timer_free(transport->timer);
    curl_slist_free_all(transport->route);
    free(transport->host_header);
    free(transport->origin);
    free(transport->user_agent);
    free(transport);
    curl_global_cleanup();
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *data)
{
    struct exchange *exchange = data;
    struct exchange_response *response = &exchange->response;

    if (size * count > MAX_BODY_BYTES - response->body.length) {
        response->failure = "the reply is larger than 64 MiB";
        return 0;
    }
    buffer_append(&response->body, bytes, size * count);
    event_active(exchange->news, 0, 0);
    return size * count;
}

static void on_news(evutil_socket_t fd, short what, void *data)
{
    struct exchange *exchange = data;
    curl_off_t retry_after_s = 0;
    long status = 0;

    (void)fd, (void)what;
    curl_easy_getinfo(exchange->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(exchange->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    exchange->response.status = (int)status;
    if (retry_after_s > 0)
        exchange->response.retry_after_ms = 1000 * (retry_after_s < 3600 ? retry_after_s : 3600);
    exchange->progress(&exchange->response, exchange->data);
}

static int tune_socket(void *data, curl_socket_t fd, curlsocktype purpose)
{
    const int timeout_ms = UNACKNOWLEDGED_MS;

    (void)data, (void)purpose;
    (void)setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof timeout_ms);
    return CURL_SOCKOPT_OK;
}

static void set_connection(CURL *easy, const struct transport *transport)
{
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, MAX_IDLE_S);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, tune_socket);
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, transport->route);
    curl_easy_setopt(easy, CURLOPT_PROXY, transport->proxy);
    if (transport->credentials->proxy)
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
}

static void set_pem(CURL *easy, const struct pem *pem, CURLoption as_text, CURLoption as_path)
{
    if (pem->text) {
        struct curl_blob blob = {pem->text, strlen(pem->text), CURL_BLOB_NOCOPY};
        curl_easy_setopt(easy, as_text, &blob);
    }
    curl_easy_setopt(easy, as_path, pem->path);
}

static void set_tls(CURL *easy, const struct credentials *credentials)
{
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, credentials->insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, credentials->insecure ? 0L : 2L);
    set_pem(easy, &credentials->certificate, CURLOPT_SSLCERT_BLOB, CURLOPT_SSLCERT);
    set_pem(easy, &credentials->key, CURLOPT_SSLKEY_BLOB, CURLOPT_SSLKEY);

    /* A cluster's own authority replaces the system's. */
    if (credentials->authority.text || credentials->authority.path) {
        set_pem(easy, &credentials->authority, CURLOPT_CAINFO_BLOB, CURLOPT_CAINFO);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
}

static void add_header(struct exchange *exchange, const char *start, const char *rest)
{
    auto_free char *header = xasprintf("%s%s", start, rest);

    exchange->headers = xcheck(curl_slist_append(exchange->headers, header));
}

static void set_request(struct exchange *exchange, const struct exchange_request *request)
{
    const struct transport *transport = exchange->transport;
    auto_free char *url = xasprintf("%s%s", transport->origin, request->path);

    add_header(exchange, "Accept: ", "application/json");
    add_header(exchange, "User-Agent: ", transport->user_agent);
    if (transport->host_header)
        add_header(exchange, transport->host_header, "");
    if (request->token && text_starts_with(url, "https://"))
        add_header(exchange, "Authorization: Bearer ", request->token);
    if (transport->credentials->as)
        add_header(exchange, "Impersonate-User: ", transport->credentials->as);
    vec_foreach(group, &transport->credentials->as_groups)
        add_header(exchange, "Impersonate-Group: ", *group);
    if (request->body) {
        add_header(exchange, "Content-Type: ", request->content_type);
        add_header(exchange, "Expect:", ""); /* saves a round trip */
        curl_easy_setopt(exchange->easy, CURLOPT_POSTFIELDS, request->body);
    }
    curl_easy_setopt(exchange->easy, CURLOPT_URL, url);
    curl_easy_setopt(exchange->easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(exchange->easy, CURLOPT_HTTPHEADER, exchange->headers);
}

struct exchange *transport_start(struct transport *transport,
                                 const struct exchange_request *request,
                                 exchange_progress_fn *progress, void *data)
{
    struct exchange *exchange = xnew(struct exchange);
    CURL *easy = xcheck(curl_easy_init());

    *exchange = (struct exchange){
        .transport = transport,
        .easy = easy,
        .news = xcheck(event_new(transport->base, -1, 0, on_news, exchange)),
        .progress = progress,
        .data = data,
    };
    curl_easy_setopt(easy, CURLOPT_PRIVATE, exchange);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange->failure);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    set_connection(easy, transport);
    set_tls(easy, transport->credentials);
    set_request(exchange, request);

    CURLMcode code = curl_multi_add_handle(transport->multi, easy);
    if (code != CURLM_OK)
        end_exchange(exchange, curl_multi_strerror(code));
    return exchange;
}

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    curl_multi_remove_handle(exchange->transport->multi, exchange->easy);
    curl_easy_cleanup(exchange->easy);
    curl_slist_free_all(exchange->headers);
    event_free(exchange->news);
    buffer_done(&exchange->response.body);
    free(exchange);
}
