#include "controller/webhook/keeper.h"

#include "controller/webhook/rotation.h"
#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/codec/base64.h"
#include "lib/kube/informer.h"
#include "lib/net/timer.h"

/* As in the chart. */
#define SERVICE "gpupool-webhook"
#define SECRET "gpupool-webhook-tls"
#define CONFIGURATION "gpupool"

enum {
    CHECK_INTERVAL_MS = 5000,
    FIRST_PAUSE_MS = 250, /* after any write, so that a quarrel with another writer stays slow */
    MAX_PAUSE_MS = 15000,
};

static const struct kube_resource secrets = {"v1", "secrets"};
static const struct kube_resource configurations = {"admissionregistration.k8s.io/v1",
                                                    "mutatingwebhookconfigurations"};

struct keeper {
    struct kube *kube;
    const char *namespace;
    struct http_server *server;
    char *host, *secret_key;
    struct informer *secret, *configuration; /* one small object each, so they hold its JSON */
    struct rotation rotation;
    struct timer *timer;
    bool ready;

    struct kube_call *write;
    struct informer *written; /* the cache that the write is for */
    int failures;
    int64_t pause_until_ms;
};

static void *keep_json(const json_t *object)
{
    return xcheck(json_deep_copy(object));
}

static void free_json(void *object)
{
    json_decref(object);
}

/* Gives "" for what is missing or is not base64. */
static char *decode(const json_t *value)
{
    struct buffer bytes = {0};

    if (json_is_string(value))
        (void)base64_decode(json_string_value(value), &bytes);
    return buffer_take(&bytes);
}

static json_t *encode(const char *text)
{
    auto_free char *encoded = base64_encode(text, strlen(text));

    return json_text(encoded);
}

static void on_written(const struct kube_reply *reply, void *data)
{
    struct keeper *keeper = data;

    keeper->write = NULL;
    keeper->failures = kube_succeeded(reply) ? 0 : keeper->failures + 1;
    if (kube_succeeded(reply))
        informer_absorb(keeper->written, reply->body);
    else /* a conflict means that another replica was first */
        log_at(reply->status == 409 ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN, "write %s: %s",
               keeper->written == keeper->secret ? "Secret " SECRET : "the webhook's caBundle",
               reply->message);
    keeper->pause_until_ms =
        clock_monotonic_ms() + backoff_ms(FIRST_PAUSE_MS, MAX_PAUSE_MS, keeper->failures);
    timer_start(keeper->timer, 0);
}

/* Both writes send back the object as it was read, so its resourceVersion makes each a swap. */
static void store(struct keeper *keeper, const json_t *old, const struct identity *identity)
{
    auto_json json_t *secret =
        old ? keep_json(old) : json_build("{s:{s:s}}", "metadata", "name", SECRET);
    const struct kube_request request = {
        .verb = old ? KUBE_UPDATE : KUBE_CREATE,
        .resource = &secrets,
        .namespace = keeper->namespace,
        .name = old ? SECRET : NULL,
        .body = secret,
    };

    json_object_set_new(secret, "data",
                        json_build("{s:o, s:o, s:o}", "ca.crt", encode(identity->authorities),
                                   "tls.crt", encode(identity->certificate), "tls.key",
                                   encode(identity->key)));
    keeper->written = keeper->secret;
    keeper->write = kube_send(keeper->kube, &request, on_written, keeper);
}

static void publish(struct keeper *keeper, const json_t *old, const char *authorities)
{
    auto_json json_t *configuration = keep_json(old);
    const struct kube_request request = {
        .verb = KUBE_UPDATE,
        .resource = &configurations,
        .name = CONFIGURATION,
        .body = configuration,
    };
    json_t *webhook;

    json_each(webhook, json_at(configuration, "webhooks"))
        json_object_set_new(json_at(webhook, "clientConfig"), "caBundle", encode(authorities));
    keeper->written = keeper->configuration;
    keeper->write = kube_send(keeper->kube, &request, on_written, keeper);
}

static void serve(struct keeper *keeper)
{
    struct identity *served = &keeper->rotation.served;
    struct error err;

    if (http_server_set_certificate(keeper->server, served->certificate, served->key, &err) < 0) {
        log_error("Secret " SECRET ": %s; delete it to get a new one", err.message);
        identity_done(served);
        keeper->ready = false;
        return;
    }
    log_info("the webhook serves the certificate of Secret " SECRET);
}

static void reconcile(struct keeper *keeper, bool may_write)
{
    const json_t *secret = informer_get(keeper->secret, keeper->secret_key), *webhook;
    const json_t *configuration = informer_get(keeper->configuration, CONFIGURATION);
    const json_t *data = json_at(secret, "data");
    auto_strings struct strings published = {0};
    auto_cleanup(identity_done) struct identity stored = {
        .authorities = decode(json_object_get(data, "ca.crt")),
        .certificate = decode(json_object_get(data, "tls.crt")),
        .key = decode(json_object_get(data, "tls.key")),
    };

    json_each(webhook, json_at(configuration, "webhooks"))
        *vec_add(&published) = decode(json_at(webhook, "clientConfig.caBundle"));

    struct rotation_step step =
        rotation_next(&keeper->rotation, &stored, &published, clock_wall_ms());
    if (keeper->ready && !step.ready)
        log_warn("the webhook is not ready: %s",
                 configuration ? "its certificate has expired or is not published"
                               : "MutatingWebhookConfiguration " CONFIGURATION " is missing");
    keeper->ready = step.ready;
    if (step.serve)
        serve(keeper);

    /* Publishing comes first: a renewal that keeps failing must not hold up a repair. */
    if (may_write && step.publish) {
        log_info("publishing the webhook's authorities");
        publish(keeper, configuration, stored.authorities);
    } else if (may_write && step.store.key) {
        log_info("writing Secret " SECRET ": %s", step.reason.message);
        store(keeper, secret, &step.store);
    }
    identity_done(&step.store);
}

static void on_timer(void *data)
{
    struct keeper *keeper = data;
    int64_t pause_ms = keeper->pause_until_ms - clock_monotonic_ms();

    timer_start(keeper->timer,
                pause_ms > 0 && pause_ms < CHECK_INTERVAL_MS ? pause_ms : CHECK_INTERVAL_MS);
    if (informer_synced(keeper->secret) && informer_synced(keeper->configuration))
        reconcile(keeper, !keeper->write && pause_ms <= 0);
}

static void on_synced(void *data)
{
    struct keeper *keeper = data;

    timer_start(keeper->timer, 0);
}

static void on_changed(void *old, void *new, void *data)
{
    (void)old;
    (void)new;
    on_synced(data);
}

/* The selector on the name is what lets the chart confine our list and watch to this object. */
static struct informer *watch(struct keeper *keeper, const struct kube_resource *resource,
                              const char *namespace, const char *field_selector)
{
    const struct informer_config config = {
        .resource = resource,
        .namespace = namespace,
        .field_selector = field_selector,
        .decode = keep_json,
        .free = free_json,
        .changed = on_changed,
        .synced = on_synced,
        .data = keeper,
    };

    return informer_new(keeper->kube, &config);
}

struct keeper *keeper_new(struct kube *kube, const char *namespace, struct http_server *server)
{
    struct keeper *keeper = xnew(struct keeper);

    keeper->kube = kube;
    keeper->namespace = namespace;
    keeper->server = server;
    keeper->host = xasprintf(SERVICE ".%s.svc", namespace);
    keeper->secret_key = xasprintf("%s/" SECRET, namespace);
    keeper->rotation.host = keeper->host;
    keeper->timer = timer_new(kube_base(kube), on_timer, keeper);
    keeper->secret = watch(keeper, &secrets, namespace, "metadata.name=" SECRET);
    keeper->configuration = watch(keeper, &configurations, NULL, "metadata.name=" CONFIGURATION);
    return keeper;
}

void keeper_free(struct keeper *keeper)
{
    if (!keeper)
        return;
    kube_cancel(keeper->write);
    informer_free(keeper->secret);
    informer_free(keeper->configuration);
    timer_free(keeper->timer);
    identity_done(&keeper->rotation.served);
    free(keeper->host);
    free(keeper->secret_key);
    free(keeper);
}

bool keeper_ready(const struct keeper *keeper)
{
    return keeper->ready;
}
