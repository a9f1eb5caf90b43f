#include "agent/agent.h"

#include "agent/orphans.h"
#include "agent/prepare.h"
#include "agent/publisher.h"
#include "agent/sharing.h"
#include "agent/sweep.h"
#include "lib/api/gpunode_json.h"
#include "lib/api/names.h"
#include "lib/base/log.h"

/* Nothing tells the agent when a process frees memory, so it looks while that matters. */
#define POLL_MS 1000
#define URGENT_POLL_MS 200 /* a pod waits to start */

struct agent {
    struct context context;
    struct preparer preparer;
    struct orphans orphans;
    struct sharing sharing;
    struct publisher *publisher;
    struct plugin *plugin;
    struct timer *poll, *urgent_poll;
    char *selector;
    char *driver_news; /* as last logged */
};

/* Every event leads here, and each part works out from the present state what is left to do. */
static void pass(void *data)
{
    struct agent *agent = data;
    struct context *context = &agent->context;
    const struct assignments *ledger = context_ledger(context);
    auto_strings struct strings over_limit = {0};
    bool draining = false;

    if (ledger) {
        tenants_follow(context->tenants, ledger);
        auditor_run(&context->auditor, context->tenants->slices_dir, ledger,
                    monitor_survey(context->monitor));
        tenants_over_limit(context->tenants, ledger, &over_limit);
        publisher_update(agent->publisher, &over_limit);
        draining = sweep(context->tenants, ledger, monitor_survey(context->monitor));
    }
    bool waiting = preparer_advance(&agent->preparer);
    sharing_update(&agent->sharing, context->tenants, ledger);
    if (ledger)
        orphans_check(&agent->orphans, ledger, waiting);

    if (waiting && !timer_running(agent->urgent_poll))
        timer_start(agent->urgent_poll, URGENT_POLL_MS);
    if ((draining || over_limit.count > 0 || context->auditor.unsettled) &&
        !timer_running(agent->poll))
        timer_start(agent->poll, POLL_MS);
}

static void on_poll(void *data)
{
    struct agent *agent = data;

    monitor_refresh(agent->context.monitor);
    context_wake(&agent->context);
}

static void on_surveyed(void *data)
{
    struct agent *agent = data;
    const struct survey *survey = monitor_survey(agent->context.monitor);
    bool unwell = survey->state == DRIVER_FAILED || survey->state == DRIVER_HUNG;
    auto_free char *news = survey->problem
                               ? xstrdup(survey->problem)
                               : xasprintf("driver %s in %s has %zu GPUs", survey->driver_version,
                                           survey->driver_root, survey->cards.count);

    if (!text_equal(news, agent->driver_news))
        log_at(unwell ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, "%s", news);
    text_replace(&agent->driver_news, news);
    context_wake(&agent->context);
}

static void *decode_gpunode(const json_t *object)
{
    return gpunode_from_json(object);
}

static void free_gpunode(void *gpunode)
{
    gpunode_free(gpunode);
}

static void on_synced(void *data)
{
    context_wake(data);
}

static void on_changed(void *old __attribute__((unused)), void *new __attribute__((unused)),
                       void *data)
{
    context_wake(data);
}

static int start(struct agent *agent, struct event_base *base, struct error *err)
{
    struct context *context = &agent->context;
    const struct settings *settings = context->settings;

    if (tenants_new(settings, &context->tenants, err) < 0 ||
        sharer_new(&agent->sharing.sharer, err) < 0 ||
        kube_new(base, settings->kubeconfig, "gpupool-agent", &context->kube, err) < 0 ||
        monitor_new(base, &settings->driver, on_surveyed, agent, &context->monitor, err) < 0)
        return -err->code;

    const struct informer_config gpunodes = {
        .resource = &gpunode_resource,
        .field_selector = agent->selector,
        .decode = decode_gpunode,
        .free = free_gpunode,
        .changed = on_changed,
        .synced = on_synced,
        .data = context,
    };
    context->gpunodes = informer_new(context->kube, &gpunodes);
    agent->publisher = publisher_new(context);

    const struct plugin_config plugin = {
        .driver = GPUPOOL_DRIVER,
        .kubelet_dir = settings->kubelet_dir,
        .pool = settings->node,
        .prepare = preparer_prepare,
        .unprepare = preparer_unprepare,
        .data = &agent->preparer,
    };
    return plugin_new(base, &plugin, &agent->plugin, err);
}

int agent_new(struct event_base *base, const struct settings *settings, struct agent **ret,
              struct error *err)
{
    struct agent *agent = xnew(struct agent);
    agent->context.settings = settings;
    agent->context.pass = timer_new(base, pass, agent);
    agent->poll = timer_new(base, on_poll, agent);
    agent->urgent_poll = timer_new(base, on_poll, agent);
    agent->selector = xasprintf("metadata.name=%s", settings->node);
    agent->orphans.context = &agent->context;
    preparer_init(&agent->preparer, &agent->context);

    if (start(agent, base, err) < 0) {
        agent_free(agent);
        return -err->code;
    }
    *ret = agent;
    return 0;
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    struct context *context = &agent->context;

    preparer_done(&agent->preparer);
    plugin_free(agent->plugin);
    orphans_done(&agent->orphans);
    publisher_free(agent->publisher);
    if (context->gpunodes)
        informer_free(context->gpunodes);
    monitor_free(context->monitor);
    if (context->kube)
        kube_free(context->kube);
    auditor_done(&context->auditor);
    sharing_done(&agent->sharing);
    tenants_free(context->tenants);
    timer_free(context->pass);
    timer_free(agent->poll);
    timer_free(agent->urgent_poll);
    free(agent->selector);
    free(agent->driver_news);
    free(agent);
}

void agent_stop(struct agent *agent, void (*done)(void *data), void *data)
{
    publisher_stop(agent->publisher, done, data);
}

const char *agent_unready_reason(const struct agent *agent)
{
    if (!context_ledger(&agent->context))
        return "the API server has not listed the GPUNode yet";
    if (!plugin_registered(agent->plugin))
        return "the kubelet has not registered the plugin; check agent.kubeletDir";
    return NULL;
}
