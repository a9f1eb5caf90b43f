#include "lib/net/http_clients.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/net/timer.h"

/* libevent takes a line of a header in two pieces, and keeps it in three allocations. So short
 * lines take tens of times their length. */
#define PIECE_BYTES 64

#define MAX_UNSENT_BYTES ((size_t)4 << 20)
#define MAX_LARGEST_REPLIES 4

struct http_client {
    struct http_clients *clients;
    struct bufferevent *stream;           /* we hold a reference */
    struct evhttp_connection *connection; /* NULL until it is adopted */
    struct event *adoption;
    struct timer *deadline;
    int64_t held_bytes; /* of requests that have had no reply */
    bool busy, dismissed;
};

static void set_held_bytes(struct http_client *client, int64_t bytes)
{
    client->clients->held_bytes += bytes - client->held_bytes;
    client->held_bytes = bytes;
}

/* libevent may be at work on the connection, so it is closed on the loop's next turn. */
static void dismiss(struct http_client *client)
{
    client->dismissed = true;
    set_held_bytes(client, 0);
    timer_start(client->deadline, 0);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *data)
{
    struct http_client *client = data, *largest = client;
    struct http_clients *clients = client->clients;

    (void)input;
    if (client->dismissed)
        return;
    set_held_bytes(client, client->held_bytes + (int64_t)change->n_added +
                               (change->n_deleted ? PIECE_BYTES : 0));
    if (clients->held_bytes <= clients->max_held_bytes)
        return;

    vec_foreach(item, &clients->list) {
        struct http_client *other = *item;
        if (!other->busy && other->held_bytes > largest->held_bytes)
            largest = other;
    }
    dismiss(largest);
}

static void client_free(struct http_client *client)
{
    pointers_remove(&client->clients->list, client);
    set_held_bytes(client, 0);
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
    evconnlistener_enable(clients->listener);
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

    /* Or libevent would accept the whole backlog before any connection could be closed. */
    if ((int64_t)clients->list.count > clients->max_count)
        evconnlistener_disable(clients->listener);
}

static struct http_client *client_of(const struct http_clients *clients,
                                     const struct evhttp_connection *connection)
{
    vec_foreach(item, &clients->list) {
        struct http_client *client = *item;
        if (connection && client->connection == connection)
            return client;
    }
    return NULL;
}

void http_clients_note_request(struct http_clients *clients, struct evhttp_connection *connection)
{
    struct http_client *client = client_of(clients, connection);

    if (client)
        client->busy = true;
}

static size_t unsent_bytes(const struct http_client *client)
{
    return client->dismissed ? 0 : evbuffer_get_length(bufferevent_get_output(client->stream));
}

/* A page may be of any size, so the budget grows with the largest. */
static void make_room_for_reply(struct http_clients *clients, size_t length)
{
    size_t total = length, largest = length;

    vec_foreach(item, &clients->list) {
        total += unsent_bytes(*item);
        largest = MAX(largest, unsent_bytes(*item));
    }
    vec_foreach(item, &clients->list) {
        size_t bytes = unsent_bytes(*item);
        if (bytes > 0 && total > MAX(MAX_UNSENT_BYTES, MAX_LARGEST_REPLIES * largest)) {
            total -= bytes;
            dismiss(*item);
        }
    }
}

void http_clients_note_reply(struct http_clients *clients, struct evhttp_connection *connection,
                             size_t length)
{
    struct http_client *client = client_of(clients, connection);

    if (!client)
        return;
    make_room_for_reply(clients, length);
    client->busy = false;
    pointers_remove(&clients->list, client);
    *vec_add(&clients->list) = client;
    timer_start(client->deadline, client->dismissed ? 0 : clients->timeout_ms);

    /* Requests that were sent ahead are still held. */
    set_held_bytes(client, (int64_t)evbuffer_get_length(bufferevent_get_input(client->stream)));
}

void http_clients_done(struct http_clients *clients)
{
    while (clients->list.count > 0)
        client_free(clients->list.items[0]);
    vec_done(&clients->list);
}
