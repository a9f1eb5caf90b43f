#include "lib/kube/client.h"

#include <signal.h>
#include <sys/queue.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/codec/json_lossy.h"
#include "lib/kube/client_private.h"
#include "lib/kube/transport.h"
#include "lib/kube/url.h"
#include "lib/net/timer.h"

#define DEFAULT_TIMEOUT_MS 30000
#define MAX_IN_FLIGHT 64
#define RETRY_JITTER_MS 250

struct kube_call {
    struct kube *kube;
    enum kube_verb verb;
    char *path, *body;
    char *refusal; /* why it cannot be sent at all */
    bool eviction, plain;

    kube_bytes_fn *receive;
    kube_reply_fn *done;
    void *data;

    int64_t deadline_ms;
    struct timer *deadline, *retry;
    struct exchange *exchange; /* while in flight */
    char *token;               /* as last sent */
    bool queued;
    TAILQ_ENTRY(kube_call) in_all, in_queue;
};

TAILQ_HEAD(calls, kube_call);

struct kube {
    struct event_base *base;
    struct credentials own_credentials;
    struct credentials *credentials; /* our own, or a sibling's */
    char *user_agent;
    struct transport *transport;
    struct calls all, queue;
    struct timer *dispatch;
    int in_flight, most_in_flight; /* without the streams */
};

static const struct {
    const char *method, *content_type;
} verbs[] = {
    [KUBE_GET] = {"GET", "application/json"},
    [KUBE_CREATE] = {"POST", "application/json"},
    [KUBE_UPDATE] = {"PUT", "application/json"},
    [KUBE_MERGE_PATCH] = {"PATCH", "application/merge-patch+json"},
    [KUBE_JSON_PATCH] = {"PATCH", "application/json-patch+json"},
    [KUBE_DELETE] = {"DELETE", "application/json"},
};

static void end_attempt(struct kube_call *call)
{
    if (call->exchange && !call->receive) {
        call->kube->in_flight--;
        timer_start(call->kube->dispatch, 0);
    }
    exchange_free(take(call->exchange));
}

void kube_cancel(struct kube_call *call)
{
    if (!call)
        return;
    end_attempt(call);
    if (call->queued)
        TAILQ_REMOVE(&call->kube->queue, call, in_queue);
    TAILQ_REMOVE(&call->kube->all, call, in_all);
    timer_free(call->deadline);
    timer_free(call->retry);
    free(call->token);
    free(call->refusal);
    free(call->body);
    free(call->path);
    free(call);
}

/* The call is gone before its callback runs, so that the callback may free even the client. */
static void finish(struct kube_call *call, struct kube_reply reply)
{
    kube_reply_fn *done = call->done;
    void *data = call->data;
    auto_free char *message = xstrdup(reply.message);

    log_debug("%s %s: %d %s", verbs[call->verb].method, call->path, reply.status, message);
    kube_cancel(call);
    reply.message = message;
    if (done)
        done(&reply, data);
}

static void finish_unanswered(struct kube_call *call, const char *why)
{
    auto_free char *message = xasprintf("%s: %s", call->kube->credentials->server, why);

    finish(call, (struct kube_reply){.message = message});
}

static void finish_answered(struct kube_call *call, const struct exchange_response *response)
{
    struct kube_reply reply = {
        .status = response->status, .message = "", .retry_after_ms = response->retry_after_ms};
    const struct buffer *text = &response->body;
    auto_json json_t *body = NULL;
    struct error err;

    if (call->plain && kube_succeeded(&reply)) {
        auto_free char *page = xstrdup(buffer_text(text)); /* the exchange goes with the call */

        reply.text = page;
        finish(call, reply);
        return;
    }
    if (text->length && json_parse_lossy(text->data, text->length, &body, &err) < 0 &&
        kube_succeeded(&reply)) {
        error_wrap(&err, "the reply is not JSON");
        finish_unanswered(call, err.message);
        return;
    }
    reply.body = body;

    /* A proxy on the way, and the server for a path that it does not know, answer in plain text. */
    auto_free char *plain = NULL;
    if (!kube_succeeded(&reply))
        reply.message = json_text_at(body, "message");
    if (!reply.message) {
        char line[200];
        text_copy(line, sizeof line, buffer_text(text));
        line[strcspn(line, "\r\n")] = '\0';
        reply.message = plain = xasprintf("HTTP %d%s%s", reply.status, *line ? ": " : "", line);
    }
    finish(call, reply);
}

static bool has_newer_token(const struct kube_call *call)
{
    struct credentials *credentials = call->kube->credentials;
    struct error err;

    return credentials_read_token(credentials, clock_monotonic_ms(), &err) == 0 &&
           !text_equal(credentials->token, call->token);
}

/* Negative if the response is final. An eviction's 429 is: it may be a disruption budget that
 * holds for hours, and the caller has other victims to choose from. */
static int64_t retry_delay_ms(const struct kube_call *call,
                              const struct exchange_response *response)
{
    if (response->status == 401 && has_newer_token(call))
        return 0;
    if (response->status != 429 || !response->retry_after_ms || call->eviction)
        return -1;
    int64_t delay_ms = response->retry_after_ms + (int64_t)random_below(RETRY_JITTER_MS);
    return clock_monotonic_ms() + delay_ms < call->deadline_ms ? delay_ms : -1;
}

static void on_progress(struct exchange_response *response, void *data)
{
    struct kube_call *call = data;

    if (call->receive && response->status == 200 && response->body.length) {
        auto_buffer struct buffer bytes = response->body;
        struct error err;

        response->body = (struct buffer){0};
        if (call->receive(bytes.data, bytes.length, call->data, &err) < 0) {
            finish(call, (struct kube_reply){.message = err.message});
            return;
        }
    }
    if (!response->ended)
        return;
    if (response->failure) {
        finish_unanswered(call, response->failure);
        return;
    }
    int64_t delay_ms = retry_delay_ms(call, response);
    if (delay_ms < 0) {
        finish_answered(call, response);
        return;
    }
    end_attempt(call);
    timer_start(call->retry, delay_ms);
}

static void begin_attempt(struct kube_call *call)
{
    struct kube *kube = call->kube;

    text_replace(&call->token, credentials_token(kube->credentials, clock_monotonic_ms()));
    const struct exchange_request request = {
        .method = verbs[call->verb].method,
        .path = call->path,
        .token = call->token,
        .body = call->body,
        .content_type = verbs[call->verb].content_type,
    };
    call->exchange = transport_start(kube->transport, &request, on_progress, call);
    kube->in_flight += !call->receive;
}

static void dispatch(void *data)
{
    struct kube *kube = data;

    while (kube->in_flight < kube->most_in_flight && !TAILQ_EMPTY(&kube->queue)) {
        struct kube_call *call = TAILQ_FIRST(&kube->queue);
        TAILQ_REMOVE(&kube->queue, call, in_queue);
        call->queued = false;
        begin_attempt(call);
    }
}

static void submit(void *data)
{
    struct kube_call *call = data;

    if (call->receive) {
        begin_attempt(call);
        return;
    }
    call->queued = true;
    TAILQ_INSERT_TAIL(&call->kube->queue, call, in_queue);
    dispatch(call->kube);
}

static void on_deadline(void *data)
{
    struct kube_call *call = data;

    if (call->refusal)
        finish(call, (struct kube_reply){.status = 400, .message = call->refusal});
    else
        finish_unanswered(call, "the request timed out");
}

struct kube_call *kube_stream(struct kube *kube, const struct kube_request *request,
                              kube_bytes_fn *receive, kube_reply_fn *done, void *data)
{
    int64_t timeout_ms = request->timeout_ms > 0 ? request->timeout_ms : DEFAULT_TIMEOUT_MS;
    struct kube_call *call = xnew(struct kube_call);
    struct buffer path = {0};
    struct error err;

    bool valid = url_append_path(&path, request, &err) == 0;
    *call = (struct kube_call){
        .kube = kube,
        .verb = request->verb,
        .path = buffer_take(&path),
        .body = request->body ? json_format(request->body) : NULL,
        .refusal = valid ? NULL : xstrdup(err.message),
        .eviction = text_equal(request->subresource, "eviction"),
        .plain = request->page != NULL,
        .receive = receive,
        .done = done,
        .data = data,
        .deadline_ms = clock_monotonic_ms() + timeout_ms,
        .deadline = timer_new(kube->base, on_deadline, call),
        .retry = timer_new(kube->base, submit, call),
    };
    TAILQ_INSERT_TAIL(&kube->all, call, in_all);
    timer_start(call->deadline, valid ? timeout_ms : 0);
    if (valid)
        submit(call);
    return call;
}

struct kube_call *kube_send(struct kube *kube, const struct kube_request *request,
                            kube_reply_fn *done, void *data)
{
    return kube_stream(kube, request, NULL, done, data);
}

static struct kube *allocate(struct event_base *base, char *user_agent)
{
    struct kube *kube = xnew(struct kube);

    kube->base = base;
    kube->credentials = &kube->own_credentials;
    kube->user_agent = user_agent;
    kube->most_in_flight = MAX_IN_FLIGHT;
    kube->dispatch = timer_new(base, dispatch, kube);
    TAILQ_INIT(&kube->all);
    TAILQ_INIT(&kube->queue);
    return kube;
}

int kube_new_signed_in(struct event_base *base, struct credentials *credentials,
                       const char *program, struct kube **ret, struct error *err)
{
    struct kube *kube = allocate(base, xasprintf("%s/%s", program, GPUPOOL_VERSION));

    kube->own_credentials = *credentials;
    *credentials = (struct credentials){0};
    if (transport_new(base, kube->credentials, kube->user_agent, &kube->transport, err) < 0) {
        kube_free(kube);
        return -err->code;
    }
    (void)signal(SIGPIPE, SIG_IGN);
    *ret = kube;
    return 0;
}

int kube_new(struct event_base *base, const char *kubeconfig, const char *program,
             struct kube **ret, struct error *err)
{
    struct credentials credentials;

    if (credentials_find(&(struct sign_in){.kubeconfig = kubeconfig}, &credentials, err) < 0)
        return -err->code;
    return kube_new_signed_in(base, &credentials, program, ret, err);
}

struct kube *kube_new_sibling(struct kube *kube)
{
    struct kube *sibling = allocate(kube->base, xstrdup(kube->user_agent));
    struct error err;

    /* These settings have worked once, so only memory can be lacking. */
    sibling->credentials = kube->credentials;
    (void)transport_new(kube->base, kube->credentials, kube->user_agent, &sibling->transport, &err);
    xcheck(sibling->transport);
    return sibling;
}

void kube_limit_calls(struct kube *kube, int most)
{
    kube->most_in_flight = most;
}

void kube_free(struct kube *kube)
{
    if (!kube)
        return;
    for (struct kube_call *call = TAILQ_FIRST(&kube->all), *next; call; call = next) {
        next = TAILQ_NEXT(call, in_all);
        kube_cancel(call);
    }
    transport_free(kube->transport);
    timer_free(kube->dispatch);
    credentials_done(&kube->own_credentials);
    free(kube->user_agent);
    free(kube);
}

struct event_base *kube_base(const struct kube *kube)
{
    return kube->base;
}
