#include "controller/webhook/webhook.h"

#include "controller/webhook/keeper.h"
#include "controller/webhook/review.h"
#include "lib/api/claim_json.h"
#include "lib/api/names.h"
#include "lib/api/plurals.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/kube/informer.h"

enum {
    MAX_CONNECTIONS = 512,
    MAX_WAITING = 256,
    MAX_LOOKUPS = 16,
    IDLE_TIMEOUT_MS = 120000, /* longer than the API server's, so that it is the one to close */
    LOOKUP_TIMEOUT_MS = 4000, /* two of them fit the chart's timeoutSeconds */
};

static const struct kube_resource resource_quotas = {API_RESOURCE_QUOTAS};
static const struct kube_resource gpu_claims = {API_GPUCLAIMS};
static const struct kube_resource gpu_quotas = {API_GPUQUOTAS};

struct webhook {
    struct kube *kube;
    struct admission_settings settings;
    struct http_server *server;
    struct keeper *keeper;
    struct informer *resource_quotas;
    struct pointers exchanges;
};

/* A review that has yet to be answered. */
struct exchange {
    struct webhook *webhook;
    struct http_request *request;
    struct admission_settings settings;
    struct admission_facts facts;
    char handle[sizeof HANDLE_PREFIX + HANDLE_RANDOM_LENGTH];
    enum outcome question;
    struct kube_call *lookup;
};

static void *resource_quota_decode(const json_t *object)
{
    struct resource_quota *quota = xnew(struct resource_quota);
    const char *key;
    json_t *amount;

    quota->namespace = json_dup_at(object, "metadata.namespace");
    quota->name = json_dup_at(object, "metadata.name");
    json_object_foreach(json_at(object, "spec.hard"), key, amount)
        if (text_starts_with(key, "requests.") || text_starts_with(key, "limits."))
            strings_add(&quota->resources, strchr(key, '.') + 1);
    return quota;
}

static void resource_quota_free(void *object)
{
    struct resource_quota *quota = object;

    free(quota->namespace);
    free(quota->name);
    strings_done(&quota->resources);
    free(quota);
}

static void finish(struct exchange *exchange, int status, const char *type, const char *text)
{
    http_reply(exchange->request, status, type, text, strlen(text));
    kube_cancel(exchange->lookup);
    pointers_remove(&exchange->webhook->exchanges, exchange);
    free(exchange);
}

static void fail(struct exchange *exchange, int status, const char *reason)
{
    finish(exchange, status, "text/plain; charset=utf-8", reason);
}

static enum gpu_mode mode_of(const json_t *object)
{
    struct claim *claim = claim_from_json(object);
    enum gpu_mode mode = claim->invalid ? MODE_UNSET : claim_spec_mode(&claim->spec);

    claim_free(claim);
    return mode;
}

static void decide(struct exchange *exchange);

static void on_answer(const struct kube_reply *reply, void *data)
{
    struct exchange *exchange = data;
    struct admission_facts *facts = &exchange->facts;
    bool found = kube_succeeded(reply);

    exchange->lookup = NULL;
    if (!found && reply->status != 404) {
        log_warn("look up an object for an admission: %s", reply->message);
        fail(exchange, 503, reply->message);
        return;
    }
    if (exchange->question == OUTCOME_ASK_CLAIM) {
        facts->claim = found ? PRESENCE_PRESENT : PRESENCE_ABSENT;
        facts->claim_mode = found ? mode_of(reply->body) : MODE_UNSET;
    } else {
        bool any = json_array_size(json_at(reply->body, "items")) > 0;
        facts->gpu_quota = any ? PRESENCE_PRESENT : PRESENCE_ABSENT;
    }
    decide(exchange);
}

/* Few pods raise a question, and the object in question is often applied just before the pod, when
 * a cache would not have it yet. */
static void look_up(struct exchange *exchange, const struct verdict *verdict)
{
    bool of_claim = verdict->outcome == OUTCOME_ASK_CLAIM;
    const struct kube_request request = {
        .verb = KUBE_GET,
        .resource = of_claim ? &gpu_claims : &gpu_quotas,
        .namespace = verdict->namespace,
        .name = of_claim ? verdict->claim : NULL,
        .query = of_claim ? NULL : "limit=1",
        .timeout_ms = LOOKUP_TIMEOUT_MS,
    };

    if (exchange->webhook->exchanges.count > MAX_WAITING) {
        fail(exchange, 503, "too many admissions are waiting for the API server");
        return;
    }
    exchange->question = verdict->outcome;
    exchange->lookup = kube_send(exchange->webhook->kube, &request, on_answer, exchange);
}

/* Parses the review anew each time, so that one that waits holds only its text. */
static void decide(struct exchange *exchange)
{
    auto_json json_t *request = NULL;
    struct error err;
    size_t length;
    const char *body = http_request_body(exchange->request, &length);

    if (review_parse(body, length, &request, &err) < 0) {
        fail(exchange, 400, err.message);
        return;
    }

    exchange->facts.resource_quotas = informer_objects(exchange->webhook->resource_quotas);
    auto_cleanup(verdict_done) struct verdict verdict =
        admission_decide(request, &exchange->settings, &exchange->facts);
    if (verdict.outcome != OUTCOME_ADMIT && verdict.outcome != OUTCOME_REFUSE) {
        look_up(exchange, &verdict);
        return;
    }

    auto_json json_t *answer = review_answer(request, &verdict);
    auto_free char *text = json_format(answer);
    finish(exchange, 200, "application/json", text);
}

static void begin(struct webhook *webhook, struct http_request *request, bool translate)
{
    if (!informer_synced(webhook->resource_quotas)) {
        http_reply_text(request, 503, "the gpupool controller is starting");
        return;
    }

    struct exchange *exchange = xnew(struct exchange);
    *exchange = (struct exchange){
        .webhook = webhook,
        .request = request,
        .settings = webhook->settings,
        .facts.handle = exchange->handle,
        .handle = HANDLE_PREFIX,
    };
    exchange->settings.dialects.vendors = translate;
    random_name(exchange->handle + strlen(HANDLE_PREFIX), HANDLE_RANDOM_LENGTH + 1);
    *vec_add(&webhook->exchanges) = exchange;
    decide(exchange);
}

/* The chart's namespace selectors choose between these two. */

static void on_admit(struct http_request *request, void *data)
{
    begin(data, request, false);
}

static void on_translate(struct http_request *request, void *data)
{
    begin(data, request, true);
}

int webhook_new(struct kube *kube, const struct webhook_config *config, struct webhook **ret,
                struct error *err)
{
    const char *unit = config->alibaba_memory_unit ? config->alibaba_memory_unit : "GiB";
    const struct http_config http = {
        .address = config->address,
        .port = config->port,
        .tls = true,
        .max_body_bytes = REVIEW_MAX_BYTES,
        .max_connections = MAX_CONNECTIONS,
        .timeout_ms = IDLE_TIMEOUT_MS,
    };
    const struct informer_config quotas = {
        .resource = &resource_quotas,
        .decode = resource_quota_decode,
        .free = resource_quota_free,
    };
    auto_free struct webhook *webhook = xnew(struct webhook);

    if (dialect_set_alibaba_unit(&webhook->settings.dialects, unit, err) < 0 ||
        http_server_new(kube_base(kube), &http, &webhook->server, err) < 0)
        return error_wrap(err, "start the webhook");

    /* Anyone can cause a lookup, so those must not queue with the leader's writes. */
    webhook->kube = kube_new_sibling(kube);
    kube_limit_calls(webhook->kube, MAX_LOOKUPS);
    webhook->settings.keep_schedulers = config->keep_schedulers;
    webhook->settings.dra_schedulers = config->dra_schedulers;
    webhook->keeper = keeper_new(kube, config->namespace, webhook->server);
    webhook->resource_quotas = informer_new(kube, &quotas);
    http_server_route(webhook->server, HTTP_POST, "/admit", on_admit, webhook);
    http_server_route(webhook->server, HTTP_POST, "/translate", on_translate, webhook);
    *ret = take(webhook);
    return 0;
}

void webhook_free(struct webhook *webhook)
{
    if (!webhook)
        return;
    while (webhook->exchanges.count > 0)
        fail(webhook->exchanges.items[0], 503, "the gpupool controller is stopping");
    vec_done(&webhook->exchanges);
    informer_free(webhook->resource_quotas);
    keeper_free(webhook->keeper);
    http_server_free(webhook->server);
    kube_free(webhook->kube);
    free(webhook);
}

bool webhook_ready(const struct webhook *webhook)
{
    return keeper_ready(webhook->keeper) && informer_synced(webhook->resource_quotas);
}
