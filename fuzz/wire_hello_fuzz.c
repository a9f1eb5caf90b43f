/* What a client that has a key says first, to a real session, in TLS over a socket pair. One
 * handshake serves for all inputs. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "cuda/remote/server/fence.h"
#include "cuda/remote/server/session.h"
#include "cuda/remote/server/workers.h"
#include "fuzz/harness.h"

#define MOST_HELLO_BYTES 1024

enum outcome {
    ENDED = 1,
    SERVED
};

static struct end {
    int socket;
    struct slice_key private, public;
    struct pins pins;
    struct channel *channel;
} client, server;

static jmp_buf session_over;
static bool fenced;

__typeof__(channel_open) open_really __asm__("__real_channel_open");
__typeof__(channel_open) open_again __asm__("__wrap_channel_open");
__typeof__(pthread_create) start_really __asm__("__real_pthread_create");
__typeof__(pthread_create) start_no_beat __asm__("__wrap_pthread_create");
void end_session(int status) __asm__("__wrap__exit");

struct channel *open_again(int socket UNUSED, struct pins *pins, bool is_server UNUSED)
{
    pins->met = &client.public;
    return server.channel;
}

/* libFuzzer starts threads too. */
int start_no_beat(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                  void *data)
{
    return data ? start_really(thread, attributes, run, data) : 0;
}

void end_session(int status UNUSED)
{
    longjmp(session_over, ENDED);
}

void workers_serve(int socket UNUSED)
{
    longjmp(session_over, SERVED);
}

/* The real one would take this process's addresses. */
int fence_in(struct territory territory, uint64_t place, struct error *err UNUSED)
{
    PROPERTY(place < territory.server_count && territory.server_count <= SLICE_MAX_SERVERS);
    PROPERTY(territory_owner(territory, territory_low(territory, place).start) == (int)place);
    fenced = true;
    return 0;
}

static void *shake_hands(void *data)
{
    struct end *end = data;

    end->channel = open_really(end->socket, &end->pins, end == &server);
    PROPERTY(end->channel && fcntl(end->socket, F_SETFL, O_NONBLOCK) == 0);
    return NULL;
}

static void connect_ends(void)
{
    pthread_t thread;
    int sockets[2];

    PROPERTY(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    client = (struct end){sockets[0], .pins = {&client.private, &server.public, 1}};
    server = (struct end){sockets[1], .pins = {&server.private, &client.public, 1}};
    PROPERTY(keys_generate(&client.private, &client.public));
    PROPERTY(keys_generate(&server.private, &server.public));
    PROPERTY(pthread_create(&thread, NULL, shake_hands, &server) == 0);
    shake_hands(&client);
    pthread_join(thread, NULL);
}

/* Returns how many bytes were still to be read. */
static size_t drain(const struct end *end)
{
    size_t count = 0;

    while (channel_read(end->channel, &(char){0}, 1))
        count++;
    return count;
}

static bool is_served(struct credentials *credentials)
{
    static const struct slice_server_page page;

    switch (setjmp(session_over)) {
    case 0:
        session_run(server.socket, "the client", &page, credentials);
    case SERVED:
        return true;
    default:
        return false;
    }
}

void fuzz_target(const char *bytes, size_t length)
{
    struct fuzz_stream input = {bytes, bytes + (length = MIN(length, 2 * MOST_HELLO_BYTES))};
    const struct iovec records[] = {{(void *)bytes, length / 3},
                                    {(void *)(bytes + length / 3), length - length / 3}};
    struct credentials credentials = {0};
    struct frame frame;
    struct hello hello, answer;

    if (!server.channel)
        connect_ends();
    PROPERTY(channel_write(client.channel, records, ARRAY_SIZE(records)));
    fenced = false;
    bool served = is_served(&credentials);
    bool answered = channel_read_hello(client.channel, &answer);
    size_t unread = drain(&server);

    bool whole = fuzz_read(&input, &frame, sizeof frame) &&
                 fuzz_read(&input, &hello, sizeof hello) && frame.op == OP_HELLO &&
                 frame.bytes >= sizeof hello && frame.bytes <= MOST_HELLO_BYTES &&
                 frame.bytes <= length - sizeof frame && hello.magic == WIRE_MAGIC;
    bool agrees =
        whole && hello.oldest_version <= WIRE_VERSION && WIRE_VERSION <= hello.newest_version;
    PROPERTY(served == (agrees && hello.server < hello.server_count &&
                        hello.server_count <= SLICE_MAX_SERVERS));
    PROPERTY(served == fenced && served == credentials.are_shown);
    PROPERTY(answered == (served || (whole && !agrees)) && drain(&client) == 0);
    PROPERTY(!answered || answer.newest_version == WIRE_VERSION);
    PROPERTY(!served || unread == length - sizeof frame - frame.bytes);
}
