#include "lib/net/http_clients.h"

#include <event2/buffer.h>
#include <event2/event.h>

#include "lib/base/alloc.h"
#include "lib/net/timer.h"

struct http_client {
    struct http_clients *clients;
    struct bufferevent *stream;           /* we hold a reference */
    struct evhttp_connection *connection; /* NULL until it is adopted */
    struct event *adoption;
    struct timer *deadline;
    int64_t held_bytes; /* received since its last reply */
    bool busy;
};

static void release_bytes(struct http_client *client)
{
    client->clients->held_bytes -= client->held_bytes;
    client->held_bytes = 0;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *data)
{
    struct http_client *client = data, *largest = client;
    struct http_clients *clients = client->clients;

    (void)input;
    client->held_bytes += (int64_t)change->n_added;
    clients->held_bytes += (int64_t)change->n_added;
    if (change->n_added == 0 || clients->held_bytes <= clients->max_held_bytes)
        return;

    vec_foreach(item, &clients->list) {
        struct http_client *other = *item;
        if (!other->busy && other->held_bytes > largest->held_bytes)
            largest = other;
    }
    release_bytes(largest);
    timer_start(largest->deadline, 0); /* libevent is still reading, so not from here */
}

static void client_free(struct http_client *client)
{
    pointers_remove(&client->clients->list, client);
    release_bytes(client);
    evbuffer_remove_cb(bufferevent_get_input(client->stream), on_input, client);
    bufferevent_decref(client->stream);
    event_free(client->adoption);
    timer_free(client->deadline);
    free(client);
}

static void on_closed(struct evhttp_connection *connection, void *data)
{
    (void)connection;
    client_free(data);
}

static void on_deadline(void *data)
{
    struct http_client *client = data;

    if (!client->busy)
        evhttp_connection_free(client->connection);
}

static void close_longest_waiting(struct http_clients *clients)
{
    vec_foreach(item, &clients->list) {
        struct http_client *client = *item;
        if (client->connection && !client->busy) {
            evhttp_connection_free(client->connection);
            return;
        }
    }
}

/* libevent 2.1 announces no connection, but makes it the argument of the stream's callbacks once
 * the stream is handed over. This runs straight after that, before anything is read. */
static void on_adoption(evutil_socket_t fd, short events, void *data)
{
    struct http_client *client = data;
    struct http_clients *clients = client->clients;
    void *connection = NULL;

    (void)fd;
    (void)events;
    bufferevent_getcb(client->stream, NULL, NULL, NULL, &connection);
    if (!connection) {
        client_free(client);
        return;
    }
    client->connection = connection;
    evhttp_connection_set_closecb(connection, on_closed, client);
    timer_start(client->deadline, clients->timeout_ms);
    if ((int64_t)clients->list.count > clients->max_count)
        close_longest_waiting(clients);
}

void http_clients_add(struct http_clients *clients, struct bufferevent *stream)
{
    struct event_base *base = bufferevent_get_base(stream);
    struct http_client *client = xnew(struct http_client);

    client->clients = clients;
    client->stream = stream;
    client->deadline = timer_new(base, on_deadline, client);
    client->adoption = xcheck(event_new(base, -1, 0, on_adoption, client));
    bufferevent_incref(stream);
    xcheck(evbuffer_add_cb(bufferevent_get_input(stream), on_input, client));
    *vec_add(&clients->list) = client;
    event_active(client->adoption, 0, 0);
}

void http_clients_set_busy(struct http_clients *clients, struct evhttp_connection *connection,
                           bool busy)
{
    vec_foreach(item, &clients->list) {
        struct http_client *client = *item;
        if (!connection || client->connection != connection)
            continue;

        client->busy = busy;
        if (!busy) {
            release_bytes(client);
            timer_start(client->deadline, clients->timeout_ms);
            pointers_remove(&clients->list, client);
            *vec_add(&clients->list) = client;
        }
        return;
    }
}

void http_clients_done(struct http_clients *clients)
{
    while (clients->list.count > 0)
        client_free(clients->list.items[0]);
    vec_done(&clients->list);
}
