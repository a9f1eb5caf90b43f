#include "agent/publisher.h"

#include "lib/api/gpunode_json.h"
#include "lib/api/names.h"
#include "lib/api/plurals.h"
#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

#define QUIET_MS 3000
#define FIRST_RETRY_MS 200
#define LAST_RETRY_MS 15000
#define STOP_MS 2000

struct publisher {
    struct context *context;
    struct kube_call *call;
    struct timer *pause; /* after a write */
    int writes;          /* since the status was last found to be true, or the ledger changed */
    struct timer *quiet; /* runs while the ledger has lately changed */
    int64_t generation;
    struct timer *stop; /* NULL until the agent is stopping */
};

static void wake(void *data)
{
    context_wake(data);
}

/* Writes that fail, or that succeed and do not have their effect, come ever more slowly. */
static void end_call(struct publisher *publisher, const struct kube_reply *reply, const char *what)
{
    publisher->call = NULL;
    if (kube_succeeded(reply)) {
        informer_absorb(publisher->context->gpunodes, reply->body);
        log_debug("%s: done", what);
    } else {
        log_warn("%s: %s", what, reply->message);
    }
    timer_start(publisher->pause, backoff_ms(FIRST_RETRY_MS, LAST_RETRY_MS, publisher->writes));
    publisher->writes++;
    context_wake(publisher->context);
}

static void on_created(const struct kube_reply *reply, void *data)
{
    struct publisher *publisher = data;

    end_call(publisher, reply, "create the GPUNode");
    if (kube_succeeded(reply))
        timer_stop(publisher->pause);
}

static void on_node(const struct kube_reply *reply, void *data)
{
    struct publisher *publisher = data;
    const char *name = publisher->context->settings->node;

    if (!kube_succeeded(reply)) {
        end_call(publisher, reply, "read the Node");
        return;
    }

    /* clang-format off */
    auto_json json_t *gpunode = json_build("{ss ss s{so s[{ss ss so so}]} s{}}",
        "apiVersion", GPUPOOL_API_VERSION,
        "kind", "GPUNode",
        "metadata",
            "name", json_text(name),
            "ownerReferences",
                "apiVersion", "v1",
                "kind", "Node",
                "name", json_text(name),
                "uid", json_text(json_text_at(reply->body, "metadata.uid")),
        "spec");
    /* clang-format on */
    const struct kube_request request = {
        .verb = KUBE_CREATE, .resource = &gpunode_resource, .body = gpunode};
    publisher->call = kube_send(publisher->context->kube, &request, on_created, publisher);
}

static void create(struct publisher *publisher)
{
    static const struct kube_resource nodes = {API_NODES};
    const struct kube_request request = {
        .verb = KUBE_GET, .resource = &nodes, .name = publisher->context->settings->node};
    publisher->call = kube_send(publisher->context->kube, &request, on_node, publisher);
}

static void on_written(const struct kube_reply *reply, void *data)
{
    end_call(data, reply, "write the GPUNode's status");
}

/* The test keeps one ledger's generation out of the status of its successor. */
static void write_status(struct publisher *publisher, const struct gpunode *gpunode,
                         const struct inventory *report)
{
    /* clang-format off */
    auto_json json_t *patch = json_build("[{ss ss ss} {ss ss so}]",
        "op", "test", "path", "/metadata/uid", "value", gpunode->meta.uid,
        "op", "add", "path", "/status",
        "value", inventory_to_json(report, &gpunode->inventory, clock_wall_ms()));
    /* clang-format on */
    const struct kube_request request = {
        .verb = KUBE_JSON_PATCH,
        .resource = &gpunode_resource,
        .name = gpunode->meta.name,
        .subresource = "status",
        .body = patch,
    };
    publisher->call = kube_send(publisher->context->kube, &request, on_written, publisher);
}

static void write_stopped(struct publisher *publisher, const struct gpunode *gpunode)
{
    auto_cleanup(inventory_done) struct inventory report = {0};

    if (gpunode)
        report = report_stopped(gpunode);
    if (!gpunode || report_urgency(&report, gpunode) == REPORT_NOTHING)
        timer_start(publisher->stop, 0);
    else if (!timer_running(publisher->pause))
        write_status(publisher, gpunode, &report);
}

void publisher_stop(struct publisher *publisher, void (*done)(void *data), void *data)
{
    publisher->stop = timer_new(kube_base(publisher->context->kube), done, data);
    timer_start(publisher->stop, STOP_MS);
    publisher->writes = 0;
    timer_stop(publisher->pause);
    context_wake(publisher->context);
}

void publisher_update(struct publisher *publisher, const struct arrears *arrears)
{
    const struct survey *survey = monitor_survey(publisher->context->monitor);
    const struct gpunode *gpunode = context_gpunode(publisher->context);

    /* A write in flight is waited for, since one that was cancelled could still land last. */
    if (publisher->stop && timer_running(publisher->stop) && !publisher->call)
        write_stopped(publisher, gpunode);
    if (publisher->stop || !survey || publisher->call)
        return;
    if (!gpunode) {
        if ((survey->cards.count > 0 || arrears->ends.count > 0) &&
            !timer_running(publisher->pause))
            create(publisher);
        return;
    }

    if (gpunode->meta.generation != publisher->generation) {
        publisher->generation = gpunode->meta.generation;
        publisher->writes = 0;
        timer_start(publisher->quiet, QUIET_MS);
    }

    auto_cleanup(inventory_done) struct inventory report = report_build(survey, gpunode, arrears);
    auditor_report(&publisher->context->auditor, &report);
    lending_report(&publisher->context->lending, publisher->context->tenants, gpunode, survey,
                   &report);
    outsiders_report(&publisher->context->outsiders, &gpunode->inventory, &report);
    enum urgency urgency = report_urgency(&report, gpunode);
    if (urgency == REPORT_NOTHING ||
        (urgency == REPORT_WHEN_QUIET && timer_running(publisher->quiet))) {
        publisher->writes = 0;
        timer_stop(publisher->pause);
    } else if (!timer_running(publisher->pause)) {
        write_status(publisher, gpunode, &report);
    }
}

struct publisher *publisher_new(struct context *context)
{
    struct publisher *publisher = xnew(struct publisher);
    publisher->context = context;
    publisher->pause = timer_new(kube_base(context->kube), wake, context);
    publisher->quiet = timer_new(kube_base(context->kube), wake, context);
    return publisher;
}

void publisher_free(struct publisher *publisher)
{
    if (!publisher)
        return;
    kube_cancel(publisher->call);
    timer_free(publisher->pause);
    timer_free(publisher->quiet);
    timer_free(publisher->stop);
    free(publisher);
}
