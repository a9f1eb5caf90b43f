#include "agent/orphans.h"

#include "lib/api/handle_json.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

#define URGENT_INTERVAL_MS 500
#define INTERVAL_MS 10000

static bool is_orphan(const struct record *record, const struct assignments *ledger)
{
    vec_foreach(assignment, ledger)
        if (record_holder(record, assignment))
            return false;
    return !record->ended_ms;
}

static bool pod_is_gone(const struct kube_reply *reply, const char *handle_uid)
{
    if (!kube_succeeded(reply))
        return reply->status == 404;

    struct handle *handle = handle_from_json(reply->body);
    bool gone = !text_equal(handle->meta.uid, handle_uid) || handle->reserved_for.count == 0;
    handle_free(handle);
    return gone;
}

static void on_handle(const struct kube_reply *reply, void *data)
{
    struct orphans *orphans = data;
    struct error err;

    orphans->call = NULL;
    if (pod_is_gone(reply, orphans->uid) &&
        tenants_end(orphans->context->tenants, orphans->uid, &err) < 0)
        log_error("%s", err.message);
    context_wake(orphans->context);
}

void orphans_check(struct orphans *orphans, const struct assignments *ledger, bool urgent)
{
    struct record *record, *oldest = NULL;
    if (orphans->call)
        return;

    map_foreach(record, cursor, &orphans->context->tenants->records)
        if (is_orphan(record, ledger) && (!oldest || record->checked_ms < oldest->checked_ms))
            oldest = record;

    int64_t now_ms = clock_monotonic_ms();
    if (!oldest || now_ms - oldest->checked_ms < (urgent ? URGENT_INTERVAL_MS : INTERVAL_MS))
        return;
    oldest->checked_ms = now_ms;
    text_copy(orphans->uid, sizeof orphans->uid, oldest->uid);
    orphans->call = context_get_handle(orphans->context, oldest, on_handle, orphans);
}

void orphans_done(struct orphans *orphans)
{
    kube_cancel(take(orphans->call));
}
