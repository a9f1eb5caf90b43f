#include "lib/net/listen.h"

#include <inttypes.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value);
}

static int listen_on(const char *address, int64_t port, struct error *err)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    auto_cleanup(freeaddrinfop) struct addrinfo *found = NULL;
    auto_free char *service = xasprintf("%" PRId64, port);

    if (port < 0 || port > UINT16_MAX || getaddrinfo(address, service, &hints, &found) != 0)
        return error_set(err, EINVAL, "%s port %s is not an IP address and port", address, service);

    /* Accepted sockets inherit TCP_NODELAY. Without it, a reply that goes out in two writes waits
     * for the client's delayed acknowledgement. */
    auto_fd int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) < 0 ||
        (found->ai_family == AF_INET6 && set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0) < 0) ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_set(err, errno, "listen on %s port %s: %m", address, service);

    int listening = fd;
    fd = -1;
    return listening;
}

int listen_tcp(const char *address, int64_t port, struct error *err)
{
    if (address)
        return listen_on(address, port, err);

    int fd = listen_on("::", port, err);
    return fd == -EAFNOSUPPORT || fd == -EADDRNOTAVAIL ? listen_on("0.0.0.0", port, err) : fd;
}

int64_t listen_port(int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } name = {.v6 = {0}};
    socklen_t length = sizeof name;

    if (getsockname(fd, &name.any, &length) < 0)
        return -errno;
    return ntohs(name.any.sa_family == AF_INET6 ? name.v6.sin6_port : name.v4.sin_port);
}
