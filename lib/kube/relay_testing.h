/* A TCP relay on loopback in front of the real API server, for breaking the network. */
#pragma once

#include "lib/kube/cluster_testing.h"

enum relay_mode {
    RELAY_PASS,
    RELAY_CUT,    /* closes every connection, old and new */
    RELAY_SILENT, /* every connection, old and new, stays open and never carries another byte */
};

struct relay;

struct relay *relay_new(void);
void relay_free(struct relay *relay);

struct kube *relay_kube(const struct relay *relay); /* a client that goes through it; borrowed */
void relay_set(struct relay *relay, enum relay_mode mode);
size_t relay_accepted(const struct relay *relay); /* connections so far */
