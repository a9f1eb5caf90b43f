#include "agent/agent.h"

#include <sys/param.h>

#include "agent/amounts.h"
#include "agent/billing.h"
#include "agent/ends.h"
#include "agent/health_file.h"
#include "agent/metrics.h"
#include "agent/orphans.h"
#include "agent/prepare.h"
#include "agent/publisher.h"
#include "agent/sharing.h"
#include "agent/sweep.h"
#include "agent/tencent.h"
#include "lib/api/gpunode_json.h"
#include "lib/api/names.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

#define MOST_CALLS 8 /* to the API server at a time */

/* Nothing tells the agent when a process frees memory, so it looks while that matters. */
#define POLL_MS 1000
#define URGENT_POLL_MS 200 /* a pod waits to start */

struct agent {
    struct context context;
    struct preparer preparer;
    struct orphans orphans;
    struct sharing sharing;
    struct health health;
    struct billing billing;
    struct publisher *publisher;
    struct plugin *plugin;
    struct timer *poll, *urgent_poll, *link_poll;
    char *selector;
    char *driver_news; /* as last logged */
};

static void arrears_done(struct arrears *arrears)
{
    strings_done(&arrears->over_limit);
    strings_done(&arrears->occupied);
    remote_ends_done(&arrears->ends);
}

static void sample_outsiders(struct context *context, const struct assignments *ledger)
{
    const struct survey *survey = monitor_survey(context->monitor);
    const struct gpunode *gpunode = context_gpunode(context);

    if (!outsiders_want(&context->outsiders, survey))
        return;
    auto_observation struct observation seen = tenants_observe(context->tenants, ledger, survey);
    outsiders_sample(&context->outsiders, &seen, gpunode ? &gpunode->inventory : NULL);
}

static void find_occupied(const struct context *context, struct strings *uuids)
{
    const struct gpunode *gpunode = context_gpunode(context);
    if (!gpunode)
        return;

    /* The slices' accounts are not needed: a record stays while its slice is in use. */
    const struct observation seen = {.ledger = &gpunode->assignments,
                                     .records = &context->tenants->records,
                                     .survey = monitor_survey(context->monitor)};
    vec_foreach(card, &gpunode->settings)
        if (card->setting.step == SWITCH_CONFIRMING &&
            guard_is_occupied(&seen, card->uuid, card->setting.kept_for))
            strings_add(uuids, card->uuid);
}

/* Applies the ledger and answers it. Returns whether anything is worth another look soon. */
static bool follow_ledger(struct agent *agent, const struct assignments *ledger,
                          struct arrears *arrears)
{
    struct context *context = &agent->context;
    const struct survey *survey = monitor_survey(context->monitor);

    amounts_follow(context->tenants, ledger);
    if (ends_follow(context->tenants, context_gpunode(context), &arrears->ends) &&
        !timer_running(agent->link_poll))
        timer_start(agent->link_poll, POLL_MS);
    auditor_run(&context->auditor, context->tenants->slices_dir, ledger, survey);
    sample_outsiders(context, ledger);
    bool draining = sweep(context->tenants, ledger, survey);
    bool resuming = context_lend(context);

    amounts_over_limit(context->tenants, ledger, &arrears->over_limit);
    find_occupied(context, &arrears->occupied);
    publisher_update(agent->publisher, arrears);
    return draining || resuming || arrears->over_limit.count > 0 || arrears->occupied.count > 0 ||
           context->auditor.unsettled || context->outsiders.unsettled || agent->health.unsettled;
}

static void bill(struct agent *agent, enum billing_occasion occasion)
{
    if (context_ledger(&agent->context))
        billing_follow(&agent->billing, context_gpunode(&agent->context), clock_monotonic_ms(),
                       occasion);
}

/* Every event leads here, and each part works out from the present state what is left to do. */
static void pass(void *data)
{
    struct agent *agent = data;
    struct context *context = &agent->context;
    const struct assignments *ledger = context_ledger(context);
    auto_cleanup(arrears_done) struct arrears arrears = {0};

    bool unsettled = ledger && follow_ledger(agent, ledger, &arrears);
    bool waiting = preparer_advance(&agent->preparer);
    sharing_update(&agent->sharing, context->tenants, ledger);
    bill(agent, BILLING_ROUTINE);
    if (ledger)
        orphans_check(&agent->orphans, ledger, waiting || arrears.occupied.count > 0);

    if (waiting && !timer_running(agent->urgent_poll))
        timer_start(agent->urgent_poll, URGENT_POLL_MS);
    if (unsettled && !timer_running(agent->poll))
        timer_start(agent->poll, POLL_MS);
}

static void on_poll(void *data)
{
    struct agent *agent = data;

    monitor_refresh(agent->context.monitor);
    context_wake(&agent->context);
}

static void log_news(struct agent *agent, const struct survey *survey)
{
    bool unwell = survey->state == DRIVER_FAILED || survey->state == DRIVER_HUNG;
    auto_buffer struct buffer news = {0};

    if (survey->problem)
        buffer_printf(&news, "%s", survey->problem);
    else
        buffer_printf(&news, "driver %s in %s has %zu GPUs", survey->driver_version,
                      survey->driver_root, survey->cards.count + survey->nameless_cards);
    size_t plain_length = news.length;

    if (survey->nameless_cards > 0)
        buffer_printf(&news, "; %zu cannot be reached", survey->nameless_cards);
    vec_foreach(card, &survey->cards)
        if (card->gpu.problem)
            buffer_printf(&news, "; %s: %s", card->gpu.uuid, card->gpu.problem);

    if (!text_equal(news.data, agent->driver_news))
        log_at(unwell || news.length > plain_length ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, "%s",
               news.data);
    text_replace(&agent->driver_news, news.data);
}

/* A write that fails is tried again at the next survey. */
static void save_health(struct agent *agent)
{
    const struct context *context = &agent->context;
    struct error err;

    if (health_save(&agent->health, context->settings->state_dir, context->tenants->boot_id, &err) <
        0)
        log_warn("%s", err.message);
    else
        agent->health.unsaved = false;
}

static void on_surveyed(struct survey *survey, void *data)
{
    struct agent *agent = data;
    const struct gpunode *gpunode = context_gpunode(&agent->context);

    health_judge(&agent->health, survey);
    monitor_expect(agent->context.monitor, MAX(map_count(&agent->health.histories),
                                               gpunode ? gpunode->inventory.gpus.count : 0));
    if (agent->health.unsaved)
        save_health(agent);
    log_news(agent, survey);
    context_wake(&agent->context);
}

static void *decode_gpunode(const json_t *object)
{
    struct gpunode *gpunode = gpunode_from_json(object);

    ends_adapt_ledger(gpunode);
    return gpunode;
}

static void free_gpunode(void *gpunode)
{
    gpunode_free(gpunode);
}

static void on_news(void *data)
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
        lending_init(&context->lending, base, on_news, context, err) < 0 ||
        kube_new(base, settings->kubeconfig, "gpupool-agent", &context->kube, err) < 0 ||
        monitor_new(base, &settings->driver, on_surveyed, agent, &context->monitor, err) < 0)
        return -err->code;
    kube_limit_calls(context->kube, MOST_CALLS);
    if (health_load(&agent->health, settings->state_dir, context->tenants->boot_id, err) < 0)
        log_warn("the cards' earlier faults are forgotten: %s", err->message);
    billing_init(&agent->billing, settings->state_dir, context->tenants->boot_id);

    const struct informer_config gpunodes = {
        .resource = &gpunode_resource,
        .field_selector = agent->selector,
        .decode = decode_gpunode,
        .free = free_gpunode,
        .changed = on_changed,
        .synced = on_news,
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
    agent->link_poll = timer_new(base, on_news, &agent->context);
    agent->selector = xasprintf("metadata.name=%s", settings->node);
    agent->health.recheck_ms = settings->recheck_s * 1000;
    orphans_init(&agent->orphans, &agent->context, base);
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
    outsiders_done(&context->outsiders);
    health_done(&agent->health);
    sharing_done(&agent->sharing);
    lending_done(&context->lending);
    billing_done(&agent->billing);
    if (context->tenants)
        sweep_before_exit(context->tenants);
    tenants_free(context->tenants);
    timer_free(context->pass);
    timer_free(agent->poll);
    timer_free(agent->urgent_poll);
    timer_free(agent->link_poll);
    free(agent->selector);
    free(agent->driver_news);
    free(agent);
}

void agent_stop(struct agent *agent, void (*done)(void *data), void *data)
{
    bill(agent, BILLING_EXIT);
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

static struct census take_census(const struct context *context)
{
    return census_take(context->tenants, context_gpunode(context),
                       monitor_survey(context->monitor));
}

void agent_metrics(struct agent *agent, struct buffer *text)
{
    auto_census struct census census = take_census(&agent->context);

    metrics_write(&census, text);
    bill(agent, BILLING_SCRAPE);
    billing_write(&agent->billing, text);
}

void agent_tencent_metric(const struct agent *agent, struct buffer *text)
{
    auto_census struct census census = take_census(&agent->context);

    tencent_write_metric(&census, agent->context.settings->node, text);
}

void agent_tencent_usage(const struct agent *agent, struct buffer *text)
{
    auto_census struct census census = take_census(&agent->context);

    tencent_write_usage(&census, text);
}
