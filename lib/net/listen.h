/* Listening TCP sockets. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/* Returns a non-blocking socket or a negative errno. `address` is numeric; NULL means every
 * address of IPv6 and IPv4, or of IPv4 alone on a host with no IPv6. Port 0 takes any free one. */
int listen_tcp(const char *address, int64_t port, struct error *err);

int64_t listen_port(int fd); /* or a negative errno */
