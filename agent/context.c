#include "agent/context.h"

#include "lib/api/names.h"
#include "lib/api/plurals.h"

#define HANDLE_TIMEOUT_MS 10000

const struct kube_resource gpunode_resource = {API_GPUNODES};

void context_wake(struct context *context)
{
    if (!timer_running(context->pass))
        timer_start(context->pass, 0);
}

const struct gpunode *context_gpunode(const struct context *context)
{
    return informer_get(context->gpunodes, context->settings->node);
}

const struct assignments *context_ledger(const struct context *context)
{
    static const struct assignments empty;
    const struct gpunode *gpunode = context_gpunode(context);

    if (!informer_synced(context->gpunodes))
        return NULL;
    return gpunode ? &gpunode->assignments : &empty;
}

bool context_lend(struct context *context)
{
    return lending_update(&context->lending, context->tenants, context_gpunode(context),
                          monitor_survey(context->monitor));
}

struct kube_call *context_get_handle(const struct context *context, const struct record *record,
                                     kube_reply_fn *done, void *data)
{
    static const struct kube_resource resource = {API_RESOURCE_CLAIMS};
    const struct kube_request request = {
        .verb = KUBE_GET,
        .resource = &resource,
        .namespace = record->namespace,
        .name = record->name,
        .timeout_ms = HANDLE_TIMEOUT_MS,
    };
    return kube_send(context->kube, &request, done, data);
}
