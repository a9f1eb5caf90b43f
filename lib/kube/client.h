/* Requests to the API server, on one event loop. No call blocks, and no callback runs before the
 * call that asked for it has returned. */
#pragma once

#include <event2/event.h>

#include "lib/codec/json.h"
#include "lib/kube/credentials.h"

struct kube;

/* Takes its credentials from `kubeconfig`; if that is NULL, from $KUBECONFIG, else from the pod's
 * service account, else from ~/.kube/config. `program` goes into the User-Agent. The process
 * ignores SIGPIPE from then on. */
int kube_new(struct event_base *base, const char *kubeconfig, const char *program,
             struct kube **ret, struct error *err);

/* The same with credentials that it takes, whether it fails or not. */
int kube_new_signed_in(struct event_base *base, struct credentials *credentials,
                       const char *program, struct kube **ret, struct error *err);

/* A client with the same credentials, and its own queue and connections. Free it first. */
struct kube *kube_new_sibling(struct kube *kube);

/* Fewer calls at a time than 64. Each needs a connection, and so memory. */
void kube_limit_calls(struct kube *kube, int most);

/* Drops the calls in flight, without their callbacks. Free whatever uses the client first. */
void kube_free(struct kube *kube);

struct event_base *kube_base(const struct kube *kube);

/* A kind of object, such as {"v1", "pods"} or {"gpupool.io/v1alpha1", "gpuclaims"}. With no
 * version it is a path at the root, such as {NULL, "version"}. */
struct kube_resource {
    const char *api_version;
    const char *plural;
};

enum kube_verb {
    KUBE_GET, /* with no name, a list */
    KUBE_CREATE,
    KUBE_UPDATE,
    KUBE_MERGE_PATCH,
    KUBE_JSON_PATCH,
    KUBE_DELETE,
};

/* Everything in a request is borrowed until kube_send returns. */
struct kube_request {
    enum kube_verb verb;
    const struct kube_resource *resource;
    const char *namespace, *name, *subresource; /* each may be NULL */
    const char *page;  /* below a proxy subresource. The reply is then text, not JSON */
    const char *query; /* already escaped, without the "?" */
    const json_t *body;
    int64_t timeout_ms; /* 0: 30 s */
};

struct kube_reply {
    /* The HTTP status. 0 means that no answer came, and a write may have happened all the same. */
    int status;
    json_t *body;           /* borrowed; may be NULL; see json_parse_lossy */
    const char *text;       /* of a page that was served; else NULL */
    const char *message;    /* why it failed, in the server's words if it gave any; never NULL */
    int64_t retry_after_ms; /* the wait that the server asked for, or 0 */
};

static inline bool kube_succeeded(const struct kube_reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

typedef void kube_reply_fn(const struct kube_reply *reply, void *data);

struct kube_call;

/* Calls `done`, which may be NULL, exactly once, unless the call is cancelled. A 401 is tried again
 * with fresh credentials, and a 429 after its Retry-After, within the request's timeout; an
 * eviction's 429 always comes back. A name that is empty or holds a "/" gets a 400 and is not sent.
 * Calls start in order, 64 at a time, and may end in any order. The result is valid until `done`
 * runs. */
struct kube_call *kube_send(struct kube *kube, const struct kube_request *request,
                            kube_reply_fn *done, void *data);

void kube_cancel(struct kube_call *call); /* accepts NULL */
