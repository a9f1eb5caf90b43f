#include "lib/kube/recorder.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/timestamp.h"
#include "lib/kube/event_history.h"
#include "lib/kube/workqueue.h"

/* Few, so that Events never crowd out the writes that matter. */
#define MAX_WRITES 4
#define WRITE_TIMEOUT_MS 10000

static const struct kube_resource events = {"v1", "events"};

struct write {
    struct recorder *recorder;
    struct work *work; /* NULL while this slot is free */
    struct kube_call *call;
    bool creating;
};

/* The queue holds keys of series, so repeats that come faster than we write share one write. */
struct recorder {
    struct kube *kube;
    char *component;
    struct event_history history;
    struct workqueue *queue;
    struct write writes[MAX_WRITES];
};

static json_t *encode_repeat(const struct event_series *series)
{
    return json_build("{si ss}", "count", series->count, "lastTimestamp",
                      timestamp_seconds(series->last_wall_ms).text);
}

static json_t *encode_event(const struct event_series *series, const char *component)
{
    json_t *event = encode_repeat(series);
    json_t *subject =
        json_build("{so so so so so}", "apiVersion", json_text(series->api_version), "kind",
                   json_text(series->kind), "namespace", json_text(series->namespace), "name",
                   json_text(series->name), "uid", json_text(series->uid));

    json_object_set_new(event, "apiVersion", json_string("v1"));
    json_object_set_new(event, "kind", json_string("Event"));
    json_object_set_new(event, "metadata",
                        json_build("{so}", "name", json_text(series->event_name)));
    json_object_set_new(event, "involvedObject", subject);
    json_object_set_new(event, "type",
                        json_string(series->type == EVENT_WARNING ? "Warning" : "Normal"));
    json_object_set_new(event, "reason", json_text(series->reason));
    json_object_set_new(event, "message", json_text(series->message));
    json_object_set_new(event, "firstTimestamp",
                        json_string(timestamp_seconds(series->first_wall_ms).text));
    json_object_set_new(event, "source", json_build("{ss}", "component", component));
    json_object_set_new(event, "reportingComponent", json_string(component));
    return event;
}

static void on_written(const struct kube_reply *reply, void *data)
{
    struct write *write = data;
    struct recorder *recorder = write->recorder;
    struct work *work = take(write->work);
    struct event_series *series = event_history_find(&recorder->history, work_key(work));

    write->call = NULL;
    /* An earlier create went through unanswered, or the Event has expired: use the other verb. */
    bool wrong_verb = reply->status == (write->creating ? 409 : 404);
    if (series && wrong_verb) {
        series->created = write->creating;
        workqueue_add(recorder->queue, series->key);
    } else if (series && kube_succeeded(reply)) {
        series->created = true;
    } else if (series) {
        /* A namespace that is being deleted refuses Events, and that is no news. */
        bool leaving =
            reply->status == 404 ||
            text_equal(
                json_text_at(json_array_get(json_at(reply->body, "details.causes"), 0), "reason"),
                "NamespaceTerminating");
        log_at(leaving ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN, "dropped Event %s of %s %s: %s",
               series->reason, series->kind, series->name, reply->message);
    }
    work_done(work);
}

static void write_series(struct work *work, void *data)
{
    struct recorder *recorder = data;
    const struct event_series *series = event_history_find(&recorder->history, work_key(work));
    struct write *write = recorder->writes;

    if (!series) {
        work_done(work);
        return;
    }
    while (write->work)
        write++;
    *write = (struct write){.recorder = recorder, .work = work, .creating = !series->created};

    auto_json json_t *body =
        write->creating ? encode_event(series, recorder->component) : encode_repeat(series);
    const struct kube_request request = {
        .verb = write->creating ? KUBE_CREATE : KUBE_MERGE_PATCH,
        .resource = &events,
        .namespace = series->namespace ? series->namespace : "default",
        .name = write->creating ? NULL : series->event_name,
        .body = body,
        .timeout_ms = WRITE_TIMEOUT_MS,
    };
    write->call = kube_send(recorder->kube, &request, on_written, write);
}

struct recorder *recorder_new(struct kube *kube, const char *component)
{
    struct recorder *recorder = xnew(struct recorder);

    recorder->kube = kube;
    recorder->component = xstrdup(component);
    recorder->queue = workqueue_new(kube_base(kube), MAX_WRITES, write_series, recorder);
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    for (size_t i = 0; i < MAX_WRITES; i++)
        kube_cancel(recorder->writes[i].call);
    workqueue_free(recorder->queue);
    event_history_done(&recorder->history);
    free(recorder->component);
    free(recorder);
}

void recorder_emit(struct recorder *recorder, const struct event_subject *subject,
                   enum event_type type, const char *reason, const char *message)
{
    const struct occurrence occurrence = {
        subject, type, reason, message, clock_monotonic_ms(), clock_wall_ms()};

    if (workqueue_count(recorder->queue) >= EVENT_HISTORY_SIZE)
        return;
    const struct event_series *series = event_history_add(&recorder->history, &occurrence);
    if (series)
        workqueue_add(recorder->queue, series->key);
}
