#include "cuda/remote/server/session.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>

#include "cuda/remote/server/fence.h"
#include "cuda/remote/server/workers.h"
#include "lib/base/log.h"

/* Of what the client's host does not acknowledge, or has no room for while the client is stopped.
 */
#define UNACKNOWLEDGED_MS 10000

static const char *client;
static struct channel *channel;
static pthread_mutex_t write_lock = PTHREAD_MUTEX_INITIALIZER;
static int server;

void session_end(const char *cause)
{
    if (cause)
        log_warn("ending the session of %s: %s", client, cause);
    else
        log_debug("%s has gone", client);
    _exit(cause != NULL);
}

__attribute__((noreturn)) static void end_on_error(void)
{
    session_end(errno == EPIPE    ? NULL
                : errno == ENOKEY ? "its key is not one of this claim's"
                                  : strerror(errno));
}

int session_server(void)
{
    return server;
}

void session_send(const struct frame *frame, size_t bytes, const void *bulk, size_t bulk_bytes)
{
    const struct iovec parts[] = {{(void *)frame, bytes}, {(void *)bulk, bulk_bytes}};

    pthread_mutex_lock(&write_lock);
    if (!channel_write(channel, parts, 2))
        end_on_error();
    pthread_mutex_unlock(&write_lock);
}

void session_read(void *data, size_t bytes)
{
    if (!channel_read(channel, data, bytes))
        end_on_error();
}

bool session_holds_input(void)
{
    return channel_holds_input(channel);
}

/* Also how a session whose threads are all in the driver finds out that its client has gone. */
static void *beat(void *unused)
{
    for (;; usleep(WIRE_BEAT_MS * 1000))
        session_send(&(struct frame){.op = OP_BEAT}, sizeof(struct frame), NULL, 0);
    return unused;
}

static void greet(void)
{
    struct hello hello;
    struct error err;

    if (!channel_read_hello(channel, &hello))
        end_on_error();
    bool agrees = hello.oldest_version <= WIRE_VERSION && WIRE_VERSION <= hello.newest_version;
    if (agrees && (hello.server >= hello.server_count || hello.server_count > SLICE_MAX_SERVERS))
        session_end("its hello makes no sense");
    if (agrees && fence_in((struct territory){hello.territory_base, hello.server_count},
                           hello.server, &err) < 0)
        session_end(err.message);

    server = (int)hello.server;
    hello.oldest_version = hello.newest_version = WIRE_VERSION;
    if (!channel_write_hello(channel, &hello))
        end_on_error();
    if (!agrees)
        session_end("it speaks no version of the wire that this server does");
}

/* Closing with its frames unread would reset the connection, and lose the alert that says why. */
__attribute__((noreturn)) static void turn_away(int socket)
{
    int code = errno;

    shutdown(socket, SHUT_WR);
    while (code == ENOKEY && recv(socket, (char[256]){0}, 256, 0) > 0)
        continue;
    errno = code;
    end_on_error();
}

void session_run(int socket, const char *peer, const struct slice_server_page *page,
                 struct credentials *credentials)
{
    struct pins pins = {&page->private_key, page->clients, page->client_count};

    client = peer;
    if (recv(socket, &(char){0}, 1, MSG_PEEK) <= 0)
        session_end(NULL);            /* a probe, for which no certificate need be made */
    setvbuf(stdout, NULL, _IOLBF, 0); /* for what kernels print, since a session never exits */
    setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){UNACKNOWLEDGED_MS}, sizeof(int));
    if (!(channel = channel_open(socket, &pins, true)) || !pins.met)
        turn_away(socket);
    greet();
    credentials->key = *pins.met;
    credentials->are_shown = true;
    log_debug("serving %s", client);

    if (pthread_create(&(pthread_t){0}, NULL, beat, NULL) != 0)
        session_end("cannot start a thread");
    workers_serve(socket);
}
