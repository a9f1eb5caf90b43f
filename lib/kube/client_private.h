/* What the informer and the elector need of the client, beyond its public face. */
#pragma once

#include "lib/kube/client.h"

/* Takes the next bytes of a successful reply. A failure ends the call, with status 0 and the
 * error's message. It must not cancel the call. */
typedef int kube_bytes_fn(const char *bytes, size_t length, void *data, struct error *err);

/* As kube_send, but a successful reply goes to `receive` as it comes, and `done` gets no body. A
 * stream does not queue behind other calls, nor they behind it. */
struct kube_call *kube_stream(struct kube *kube, const struct kube_request *request,
                              kube_bytes_fn *receive, kube_reply_fn *done, void *data);
