#include "lib/net/grpc.h"

#include <event2/listener.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "lib/base/text.h"
#include "lib/net/grpc_connection.h"

struct grpc_server {
    char *path;
    struct evconnlistener *listener;
    struct stat socket_file;
    struct grpc_connections connections;
};

struct grpc_server *grpc_server_new(struct event_base *base, const char *socket_path,
                                    const struct grpc_method *methods, void *data)
{
    struct grpc_server *server = xnew(struct grpc_server);
    server->path = xstrdup(socket_path);
    server->connections = (struct grpc_connections){
        .base = base, .methods = methods, .data = data, .timeout_ms = GRPC_TIMEOUT_MS};
    return server;
}

void grpc_server_set_timeout(struct grpc_server *server, int64_t timeout_ms)
{
    server->connections.timeout_ms = timeout_ms;
}

static bool owns_path(const struct grpc_server *server)
{
    struct stat now;
    return server->listener && lstat(server->path, &now) == 0 &&
           now.st_dev == server->socket_file.st_dev && now.st_ino == server->socket_file.st_ino;
}

static void on_accept(struct evconnlistener *listener __attribute__((unused)), int fd,
                      struct sockaddr *peer __attribute__((unused)),
                      int peer_length __attribute__((unused)), void *data)
{
    grpc_connections_add(data, fd);
}

static int open_socket(const char *path, struct stat *ret_file, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return error_set(err, ENAMETOOLONG, "listen on %s: %m", path);
    text_copy(address.sun_path, sizeof address.sun_path, path);

    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Linux gives the file the mode that the socket has when it is bound. */
    if (fd < 0 || fchmod(fd, 0600) < 0 || (unlink(path) < 0 && errno != ENOENT) ||
        bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0 || lstat(path, ret_file) < 0)
        return error_set(err, errno, "listen on %s: %m", path);

    int result = fd;
    fd = -1;
    return result;
}

int grpc_server_listen(struct grpc_server *server, struct error *err)
{
    if (owns_path(server))
        return 0;

    int fd = open_socket(server->path, &server->socket_file, err);
    if (fd < 0)
        return fd;

    if (server->listener)
        evconnlistener_free(server->listener);
    server->listener =
        xcheck(evconnlistener_new(server->connections.base, on_accept, &server->connections,
                                  LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    return 0;
}

void grpc_server_free(struct grpc_server *server)
{
    if (!server)
        return;
    if (owns_path(server))
        unlink(server->path);
    if (server->listener)
        evconnlistener_free(server->listener);
    grpc_connections_done(&server->connections);
    free(server->path);
    free(server);
}
