#include "lib/kube/informer.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/codec/json_lossy.h"
#include "lib/kube/client_private.h"
#include "lib/kube/pacer.h"
#include "lib/kube/splitter.h"
#include "lib/kube/store.h"
#include "lib/kube/url.h"
#include "lib/net/timer.h"

#define DEFAULT_PAGE_SIZE 500
#define LIST_TIMEOUT_MS 90000
#define MIN_WATCH_S 90       /* and at most twice that */
#define WATCH_GRACE_MS 15000 /* past the server's timeout, before we take it for dead */
#define BRIEF_WATCH_MS 1000

/* etcd holds 1.5 MiB for an object, and JSON can spell one byte with six. */
#define MAX_OBJECT_BYTES (32 << 20)

struct informer {
    struct kube *kube;
    struct informer_config config;
    struct store store;
    struct pacer pacer;
    struct timer *next;
    bool synced;
    bool said_not_served;
    char *next_page; /* in the middle of a list */

    /* The request in flight. */
    struct kube_call *call;
    struct splitter splitter;
    struct watch_outcome outcome;
    int64_t started_ms;
};

static void wait_for_next(struct informer *informer, int64_t wait_ms, int64_t at_least_ms)
{
    wait_ms -= (int64_t)random_below((uint64_t)wait_ms / 4 + 1);
    timer_start(informer->next, wait_ms > at_least_ms ? wait_ms : at_least_ms);
}

static int on_item(const char *bytes, size_t length, void *data, struct error *err)
{
    struct informer *informer = data;
    auto_json json_t *object = NULL;

    if (json_parse_lossy(bytes, length, &object, err) < 0)
        return error_wrap(err, "an item is not JSON");
    if (!store_stage(&informer->store, object))
        return error_set(err, EBADMSG, "an item lacks a name or a numeric resourceVersion");
    return 0;
}

static void fail_list(struct informer *informer, const struct kube_reply *reply)
{
    const struct kube_resource *resource = informer->config.resource;

    if (reply->status != 404)
        log_warn("list %s: %s", resource->plural, reply->message);
    else if (!informer->said_not_served)
        log_info("waiting for the API server to serve %s in %s", resource->plural,
                 resource->api_version);
    informer->said_not_served = reply->status == 404;
    text_replace(&informer->next_page, NULL);
    store_discard(&informer->store);
    wait_for_next(informer, pacer_list_ended(&informer->pacer, reply->status),
                  reply->retry_after_ms);
}

static void complete_list(struct informer *informer, int64_t version)
{
    store_commit(&informer->store, version);
    wait_for_next(informer, pacer_list_ended(&informer->pacer, 200), 0);
    if (informer->synced)
        return;
    informer->synced = true;
    if (informer->config.synced)
        informer->config.synced(informer->config.data);
}

static void on_page_end(const struct kube_reply *reply, void *data)
{
    struct informer *informer = data;
    const struct buffer *text = &informer->splitter.envelope;
    auto_json json_t *list = NULL;
    struct error err;

    informer->call = NULL;
    if (reply->status != 200) {
        fail_list(informer, reply);
        return;
    }
    if (json_parse(buffer_text(text), text->length, &list, &err) < 0 || !store_version_of(list) ||
        !json_object_get(list, "items")) {
        fail_list(informer, &(struct kube_reply){.message = "the reply is not a whole list"});
        return;
    }
    free(informer->next_page);
    informer->next_page = json_dup_at(list, "metadata.continue");
    if (informer->next_page)
        timer_start(informer->next, 0);
    else
        complete_list(informer, store_version_of(list));
}

static bool apply_event(struct store *store, const char *type, const json_t *object)
{
    if (text_equal(type, "ADDED") || text_equal(type, "MODIFIED"))
        return store_update(store, object);
    if (text_equal(type, "DELETED"))
        return store_delete(store, object);
    return text_equal(type, "BOOKMARK") && store_bookmark(store, object);
}

static int on_event(const char *bytes, size_t length, void *data, struct error *err)
{
    struct informer *informer = data;
    auto_json json_t *event = NULL;

    if (json_parse_lossy(bytes, length, &event, err) < 0)
        return error_wrap(err, "an event is not JSON");

    const char *type = json_text_at(event, "type");
    if (text_equal(type, "ERROR")) {
        const char *message = json_text_at(event, "object.message");
        int64_t code = json_int_at(event, "object.code", 0);
        informer->outcome.status = code >= 400 && code < 600 ? (int)code : 500;
        return error_set(err, EIO, "%s", message ? message : "the server reported an error");
    }
    if (!apply_event(&informer->store, type, json_at(event, "object")))
        return error_set(err, EBADMSG, "an event lacks a type, name or numeric resourceVersion");
    informer->outcome.worked = true;
    return 0;
}

static void on_watch_end(const struct kube_reply *reply, void *data)
{
    struct informer *informer = data;
    struct watch_outcome outcome = informer->outcome;

    informer->call = NULL;
    if (!outcome.status)
        outcome.status = reply->status;
    if (outcome.status == 200 && clock_monotonic_ms() - informer->started_ms >= BRIEF_WATCH_MS)
        outcome.worked = true;
    if (outcome.status != 200)
        log_at(outcome.status == 410 ? LOG_LEVEL_INFO : LOG_LEVEL_WARN, "watch %s: %s",
               informer->config.resource->plural, reply->message);
    wait_for_next(informer, pacer_watch_ended(&informer->pacer, outcome), reply->retry_after_ms);
}

static int on_bytes(const char *bytes, size_t length, void *data, struct error *err)
{
    struct informer *informer = data;

    int result = splitter_feed(&informer->splitter, bytes, length,
                               informer->pacer.watching ? on_event : on_item, informer, err);
    informer->outcome.garbled = result < 0 && !informer->outcome.status;
    return result;
}

/* Each of these two writes its part of the query, and returns the request's timeout. */
static int64_t ask_for_watch(const struct informer *informer, struct buffer *query)
{
    int64_t timeout_s = MIN_WATCH_S + (int64_t)random_below(MIN_WATCH_S);

    buffer_printf(query,
                  "watch=true&allowWatchBookmarks=true&resourceVersion=%" PRId64
                  "&timeoutSeconds=%" PRId64,
                  informer->store.position, timeout_s);
    return timeout_s * 1000 + WATCH_GRACE_MS;
}

/* With no resourceVersion the list is of the present, never of a lagging server's past. */
static int64_t ask_for_page(const struct informer *informer, struct buffer *query)
{
    int size = informer->config.page_size > 0 ? informer->config.page_size : DEFAULT_PAGE_SIZE;

    if (!informer->pacer.unpaged)
        buffer_printf(query, "limit=%d", size);
    url_add_parameter(query, "continue", informer->next_page);
    return LIST_TIMEOUT_MS;
}

static void send_request(void *data)
{
    struct informer *informer = data;
    const bool watch = informer->pacer.watching;
    auto_buffer struct buffer query = {0};

    int64_t timeout_ms = watch ? ask_for_watch(informer, &query) : ask_for_page(informer, &query);
    url_add_parameter(&query, "fieldSelector", informer->config.field_selector);
    url_add_parameter(&query, "labelSelector", informer->config.label_selector);
    const struct kube_request request = {
        .verb = KUBE_GET,
        .resource = informer->config.resource,
        .namespace = informer->config.namespace,
        .query = buffer_text(&query),
        .timeout_ms = timeout_ms,
    };

    splitter_done(&informer->splitter);
    informer->splitter = (struct splitter){.mode = watch ? SPLIT_EVENTS : SPLIT_ITEMS,
                                           .max_bytes = MAX_OBJECT_BYTES};
    informer->outcome = (struct watch_outcome){0};
    informer->started_ms = clock_monotonic_ms();
    informer->call = kube_stream(informer->kube, &request, on_bytes,
                                 watch ? on_watch_end : on_page_end, informer);
}

struct informer *informer_new(struct kube *kube, const struct informer_config *config)
{
    struct informer *informer = xnew(struct informer);

    informer->kube = kube;
    informer->config = *config;
    informer->store.config = &informer->config;
    informer->next = timer_new(kube_base(kube), send_request, informer);
    send_request(informer);
    return informer;
}

void informer_free(struct informer *informer)
{
    if (!informer)
        return;
    kube_cancel(informer->call);
    timer_free(informer->next);
    splitter_done(&informer->splitter);
    store_done(&informer->store);
    free(informer->next_page);
    free(informer);
}

bool informer_synced(const struct informer *informer)
{
    return informer->synced;
}

void *informer_get(const struct informer *informer, const char *key)
{
    return map_get(&informer->store.objects, key);
}

const struct map *informer_objects(const struct informer *informer)
{
    return &informer->store.objects;
}

void informer_absorb(struct informer *informer, const json_t *object)
{
    store_absorb(&informer->store, object);
}
