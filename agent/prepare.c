#include "agent/prepare.h"

#include "agent/ends.h"
#include "agent/kubelet/cdi.h"
#include "agent/permit.h"
#include "lib/api/handle_json.h"
#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

#define WAIT_MS 30000 /* of the 45 s that the kubelet allows */
#define FIRST_RETRY_MS 250
#define LONGEST_RETRY_MS 4000

struct waiter {
    TAILQ_ENTRY(waiter) link;
    struct preparer *preparer;
    struct plugin_claim *claim;
    struct record *wanted;
    int64_t deadline_ms;
    struct kube_call *call;
    int failures;             /* to read its handle */
    int64_t retry_ms;         /* when to try that again */
    bool has_read, is_client; /* its handle; and so knows */
    struct error why;         /* it still waits */
};

static void finish(struct waiter *waiter, const char *failure)
{
    const struct record *wanted = waiter->wanted;

    if (failure)
        log_warn("cannot prepare %s/%s: %s", wanted->namespace, wanted->name, failure);
    else
        log_info("prepared %s/%s", wanted->namespace, wanted->name);

    plugin_claim_answer(waiter->claim, failure);
    TAILQ_REMOVE(&waiter->preparer->waiters, waiter, link);
    kube_cancel(waiter->call);
    record_free(waiter->wanted);
    free(waiter);
}

static void add_devices(struct waiter *waiter, const struct assignments *ledger)
{
    vec_foreach(assignment, ledger) {
        const struct holder *holder = record_holder(waiter->wanted, assignment);
        if (!holder)
            continue;
        auto_free char *id = cdi_device_id(waiter->wanted->uid, assignment->claim_uid);
        vec_foreach(container, &holder->containers)
            plugin_claim_add_device(waiter->claim, *container, id);
    }
}

static enum verdict admit_client(struct waiter *waiter)
{
    const struct context *context = waiter->preparer->context;
    const struct gpunode *gpunode = context_gpunode(context);
    int result = ends_admit_client(context->tenants, gpunode, waiter->wanted->uid, &waiter->why);

    if (result < 0)
        return result == -EAGAIN ? VERDICT_WAIT : VERDICT_REFUSE;

    auto_free char *id = cdi_device_id(waiter->wanted->uid, ENDS_CLIENT_DEVICE);
    const struct client_order *order = ends_order_for(gpunode, waiter->wanted);
    vec_foreach(container, &order->holder.containers)
        plugin_claim_add_device(waiter->claim, *container, id);
    return VERDICT_ADMIT;
}

/* Its key must be reported before any server can let it in. */
static enum verdict add_client(struct waiter *waiter, const struct handle *handle)
{
    struct context *context = waiter->preparer->context;

    if (ends_add_client(context->tenants, waiter->wanted, handle->owner_uid, &waiter->why) < 0)
        return VERDICT_REFUSE;
    waiter->is_client = true;
    return admit_client(waiter);
}

/* The ledger may have changed while the handle was being read, so it is judged again. */
static enum verdict admit(struct waiter *waiter, const struct handle *handle)
{
    struct context *context = waiter->preparer->context;
    const struct assignments *ledger = context_ledger(context);
    struct error *why = &waiter->why;

    if (permit_by_handle(handle, waiter->wanted, ledger, context->settings->node, why) < 0)
        return VERDICT_REFUSE;
    waiter->has_read = true;
    if (handle_is_remote(handle))
        return add_client(waiter, handle);

    auto_observation struct observation seen =
        tenants_observe(context->tenants, ledger, monitor_survey(context->monitor));
    enum verdict verdict = permit_by_ledger(&seen, waiter->wanted, why);
    if (verdict != VERDICT_ADMIT)
        return verdict;

    int result = tenants_admit(context->tenants, &seen, waiter->wanted, why);
    if (result < 0)
        return result == -ENOENT ? VERDICT_WAIT : VERDICT_REFUSE;
    context_lend(context); /* its room may be on loan, and it must know before it starts */
    add_devices(waiter, ledger);
    return VERDICT_ADMIT;
}

static void on_handle(const struct kube_reply *reply, void *data)
{
    struct waiter *waiter = data;
    enum verdict verdict;

    waiter->call = NULL;
    if (kube_succeeded(reply)) {
        struct handle *handle = handle_from_json(reply->body);
        verdict = admit(waiter, handle);
        handle_free(handle);
        if (waiter->is_client || verdict == VERDICT_ADMIT)
            context_wake(waiter->preparer->context); /* there may be a new key to report */
    } else {
        error_set(&waiter->why, EIO, "read the ResourceClaim: %s", reply->message);
        verdict = reply->status == 404 ? VERDICT_REFUSE : VERDICT_WAIT;
        waiter->retry_ms =
            clock_monotonic_ms() + backoff_ms(FIRST_RETRY_MS, LONGEST_RETRY_MS, waiter->failures++);
    }

    if (verdict != VERDICT_WAIT)
        finish(waiter, verdict == VERDICT_ADMIT ? NULL : waiter->why.message);
}

static void advance(struct waiter *waiter, const struct observation *seen)
{
    if (seen->now_ms >= waiter->deadline_ms) {
        error_wrap(&waiter->why, "waited %d s", WAIT_MS / 1000);
        finish(waiter, waiter->why.message);
        return;
    }
    if (waiter->call || !seen->ledger || seen->now_ms < waiter->retry_ms)
        return;

    enum verdict verdict = waiter->is_client ? admit_client(waiter)
                                             : permit_by_ledger(seen, waiter->wanted, &waiter->why);
    /* Only its handle tells a client from a pod whose assignment is late. */
    bool may_be_client = !waiter->has_read && verdict == VERDICT_WAIT && waiter->why.code == ENOENT;

    if (verdict == VERDICT_REFUSE || (verdict == VERDICT_ADMIT && waiter->is_client))
        finish(waiter, verdict == VERDICT_ADMIT ? NULL : waiter->why.message);
    else if (verdict == VERDICT_ADMIT || may_be_client)
        waiter->call =
            context_get_handle(waiter->preparer->context, waiter->wanted, on_handle, waiter);
}

bool preparer_advance(struct preparer *preparer)
{
    const struct context *context = preparer->context;
    if (TAILQ_EMPTY(&preparer->waiters))
        return false;

    auto_observation struct observation seen = tenants_observe(
        context->tenants, context_ledger(context), monitor_survey(context->monitor));
    for (struct waiter *waiter = TAILQ_FIRST(&preparer->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        advance(waiter, &seen);
    }
    return !TAILQ_EMPTY(&preparer->waiters);
}

void preparer_prepare(struct plugin_claim *claim, void *data)
{
    struct preparer *preparer = data;

    if (!record_names_valid(claim->namespace, claim->name, claim->uid)) {
        plugin_claim_answer(claim, "gpupool did not make this ResourceClaim; ask for a GPU "
                                   "through a GPUClaim or the pod's resources");
        return;
    }

    struct waiter *waiter = xnew(struct waiter);
    waiter->preparer = preparer;
    waiter->claim = claim;
    waiter->wanted = record_new(claim->namespace, claim->name, claim->uid);
    waiter->deadline_ms = clock_monotonic_ms() + WAIT_MS;
    error_set(&waiter->why, ETIMEDOUT, "the API server has not answered");
    TAILQ_INSERT_TAIL(&preparer->waiters, waiter, link);
    context_wake(preparer->context);
}

/* A NULL UID stands for all. */
static void fail_waiters(struct preparer *preparer, const char *uid, const char *failure)
{
    for (struct waiter *waiter = TAILQ_FIRST(&preparer->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (!uid || text_equal(waiter->wanted->uid, uid))
            finish(waiter, failure);
    }
}

void preparer_unprepare(struct plugin_claim *claim, void *data)
{
    struct preparer *preparer = data;
    struct error err;

    fail_waiters(preparer, claim->uid, "its pod has ended");
    int result = tenants_end(preparer->context->tenants, claim->uid, &err);
    if (result < 0)
        log_error("cannot unprepare %s/%s: %s", claim->namespace, claim->name, err.message);
    plugin_claim_answer(claim, result < 0 ? err.message : NULL);
    monitor_refresh(preparer->context->monitor);
    context_wake(preparer->context);
}

void preparer_init(struct preparer *preparer, struct context *context)
{
    preparer->context = context;
    TAILQ_INIT(&preparer->waiters);
}

void preparer_done(struct preparer *preparer)
{
    fail_waiters(preparer, NULL, "the agent is stopping");
}
