/* The admission webhook: its server, its certificate and its caches. Every replica runs one,
 * whether it leads or not. */
#pragma once

#include "lib/kube/client.h"

struct webhook;

/* Everything in it must outlive the webhook. */
struct webhook_config {
    const char *namespace; /* of the Service and the Secret */
    const char *address;   /* NULL: all */
    int64_t port;
    const char *alibaba_memory_unit; /* "GiB" or "MiB"; NULL is GiB */
    struct strings keep_schedulers;  /* other vendors' schedulers that still run */
    struct strings dra_schedulers;   /* those beside the default one that know DRA */
};

int webhook_new(struct kube *kube, const struct webhook_config *config, struct webhook **ret,
                struct error *err);
void webhook_free(struct webhook *webhook);

/* Whether it serves a certificate that the API server has been told to trust. */
bool webhook_ready(const struct webhook *webhook);
