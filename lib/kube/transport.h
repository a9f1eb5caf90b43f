/* HTTP exchanges with one server: libcurl, driven by libevent.
 *
 * It speaks HTTP/1.1 over kept-alive connections. An exchange that is abandoned then takes its
 * connection with it, whereas libcurl would go on using a silent HTTP/2 connection for every
 * request. There is no timeout here: the owner frees an exchange that takes too long. */
#pragma once

#include "lib/kube/credentials.h"

struct event_base;
struct transport;
struct exchange;

/* Borrows the credentials, of which it uses all but the token. */
int transport_new(struct event_base *base, const struct credentials *credentials,
                  const char *user_agent, struct transport **ret, struct error *err);
void transport_free(struct transport *transport); /* free its exchanges first; accepts NULL */

struct exchange_request {
    const char *method, *path;
    const char *token;               /* may be NULL; never sent without TLS */
    const char *body, *content_type; /* may be NULL; the body must outlive the exchange */
};

struct exchange_response {
    int status;
    struct buffer body; /* what has come; the owner may empty it, and must before it is 64 MiB */
    bool ended;
    const char *failure; /* why it ended early, or NULL */
    int64_t retry_after_ms;
};

/* Runs from the loop, outside libcurl, when more has come or the response has ended. It may free
 * the exchange, which owns the response. */
typedef void exchange_progress_fn(struct exchange_response *response, void *data);

struct exchange *transport_start(struct transport *transport,
                                 const struct exchange_request *request,
                                 exchange_progress_fn *progress, void *data);
void exchange_free(struct exchange *exchange); /* accepts NULL */
