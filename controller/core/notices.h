/* What decisions have to tell in Events, until the reconciler sends it. */
#pragma once

#include "controller/core/cluster.h"

void cluster_notify(struct cluster *cluster, const struct assignment *about, const char *reason,
                    const char *format, ...) __attribute__((format(printf, 4, 5)));
/* The Warning of a claim that asked to be suspended. `why` completes "since". */
void cluster_warn_unsuspended(struct cluster *cluster, const struct assignment *about,
                              const char *why);
void cluster_warn_host(struct cluster *cluster, const struct host *host, const char *reason,
                       const char *format, ...) __attribute__((format(printf, 4, 5)));
void cluster_clear_notices(struct cluster *cluster);
