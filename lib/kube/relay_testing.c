#include "lib/kube/relay_testing.h"

#include <curl/curl.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>

#include "lib/base/map.h"
#include "lib/net/listen.h"

struct link {
    struct bufferevent *client, *server; /* NULL once closed */
    bool silent;
};

struct relay {
    struct evconnlistener *listener;
    char *host;
    int64_t port;
    enum relay_mode mode;
    struct pointers links;
    struct kube *kube;
};

static void close_link(struct link *link)
{
    if (link->client) {
        bufferevent_free(take(link->client));
        bufferevent_free(take(link->server));
    }
}

static void on_readable(struct bufferevent *from, void *data)
{
    const struct link *link = data;
    struct evbuffer *bytes = bufferevent_get_input(from);

    if (link->silent)
        evbuffer_drain(bytes, evbuffer_get_length(bytes));
    else
        bufferevent_write_buffer(from == link->client ? link->server : link->client, bytes);
}

static void on_closed(struct bufferevent *side, short what, void *data)
{
    struct link *link = data;

    if (!(what & BEV_EVENT_CONNECTED) && (side == link->client || !link->silent))
        close_link(link);
}

static struct bufferevent *open_side(struct link *link, evutil_socket_t fd)
{
    struct bufferevent *side = xcheck(
        bufferevent_socket_new(cluster.base, fd, BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS));

    bufferevent_setcb(side, on_readable, NULL, on_closed, link);
    bufferevent_enable(side, EV_READ);
    return side;
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *from,
                      int from_length, void *data)
{
    struct relay *relay = data;
    struct link *link = xnew(struct link);

    (void)listener, (void)from, (void)from_length;
    *vec_add(&relay->links) = link;
    *link = (struct link){open_side(link, fd), open_side(link, -1), relay->mode == RELAY_SILENT};
    if (relay->mode == RELAY_CUT)
        close_link(link);
    else
        bufferevent_socket_connect_hostname(link->server, NULL, AF_UNSPEC, relay->host,
                                            (int)relay->port);
}

/* Notes where the server is, and returns its entry with the relay in its place. */
static json_t *redirect(struct relay *relay, int64_t relay_port)
{
    CURLU *url = xcheck(curl_url());
    json_t *entry = cluster_entry();
    char *host = NULL, *port = NULL, *path = NULL;

    assert_int_equal(curl_url_set(url, CURLUPART_URL, cluster.credentials.server, 0), 0);
    assert_int_equal(curl_url_get(url, CURLUPART_HOST, &host, 0), 0);
    assert_int_equal(curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT), 0);
    assert_int_equal(curl_url_get(url, CURLUPART_PATH, &path, 0), 0);
    relay->host = *host == '[' ? xstrndup(host + 1, strlen(host) - 2) : xstrdup(host);
    assert_int_equal(text_to_int(port, &relay->port), 0);

    json_object_set_new(entry, "server",
                        json_sprintf("https://127.0.0.1:%d%s", (int)relay_port, path));
    if (!cluster.credentials.server_name)
        json_object_set_new(entry, "tls-server-name", json_string(host));
    curl_free(host);
    curl_free(port);
    curl_free(path);
    curl_url_cleanup(url);
    return entry;
}

struct relay *relay_new(void)
{
    struct relay *relay = xnew(struct relay);
    struct error err;

    int fd = listen_tcp("127.0.0.1", 0, &err);
    if (fd < 0)
        fail_msg("%s", err.message);
    relay->listener =
        xcheck(evconnlistener_new(cluster.base, on_accept, relay, LEV_OPT_CLOSE_ON_FREE, 0, fd));
    relay->kube = cluster_connect(redirect(relay, listen_port(fd)), cluster_user());
    return relay;
}

void relay_free(struct relay *relay)
{
    kube_free(relay->kube);
    evconnlistener_free(relay->listener);
    vec_foreach(link, &relay->links) {
        close_link(*link);
        free(*link);
    }
    vec_done(&relay->links);
    free(relay->host);
    free(relay);
    event_base_loop(cluster.base, EVLOOP_NONBLOCK); /* libevent frees its side of a link later */
}

struct kube *relay_kube(const struct relay *relay)
{
    return relay->kube;
}

void relay_set(struct relay *relay, enum relay_mode mode)
{
    relay->mode = mode;
    vec_foreach(item, &relay->links) {
        struct link *link = *item;
        link->silent |= mode == RELAY_SILENT;
        if (mode == RELAY_CUT)
            close_link(link);
    }
}

size_t relay_accepted(const struct relay *relay)
{
    return relay->links.count;
}
