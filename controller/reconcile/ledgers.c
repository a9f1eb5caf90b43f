/* Commits a node's working ledger: all that was decided since the last write, in one swap. */

#include "controller/core/books.h"
#include "controller/core/hostmem.h"
#include "controller/core/orders.h"
#include "controller/reconcile/totals.h"
#include "controller/reconcile/write.h"
#include "lib/api/gpunode_json.h"
#include "lib/api/remote_json.h"
#include "lib/codec/digest.h"

static json_t *cards_to_json(const struct host *host)
{
    json_t *cards = json_build("[]");

    vec_foreach(card, &host->cards) {
        enum gpu_mode carried = card->booked.physical  ? MODE_PHYSICAL
                                : card->booked.virtual ? MODE_VIRTUAL
                                                       : MODE_UNSET;

        if (carried != MODE_UNSET || !setting_equal(&card->setting, &SETTING_PLAIN))
            json_array_append_new(cards, setting_to_json(card->gpu->uuid, carried, &card->setting));
    }
    vec_foreach(card, &host->settings)
        if (!host_card(host, card->uuid))
            json_array_append_new(cards, setting_to_json(card->uuid, MODE_UNSET, &card->setting));
    return cards;
}

static json_t *assignments_to_json(const struct host *host)
{
    json_t *assignments = json_build("[]");

    vec_foreach(grant, &host->grants)
        vec_foreach(part, &((const struct grant *)*grant)->parts)
            json_array_append_new(assignments, assignment_to_json(part));
    return assignments;
}

static json_t *orders_to_json(const struct cluster *cluster, const struct host *host)
{
    auto_cleanup(remote_orders_done) struct remote_orders orders = orders_of_host(cluster, host);

    return remote_orders_to_json(&orders);
}

static void on_written(struct reconciler *reconciler, const char *name,
                       const struct kube_reply *reply)
{
    struct cluster *cluster = &reconciler->cluster;
    struct host *host = map_get(&cluster->hosts, name);

    if (!host)
        return;
    if (kube_succeeded(reply))
        books_commit(cluster, host, json_int_at(reply->body, "metadata.generation", 0));
    else
        books_fail_write(cluster, host, write_was_overtaken(reply) ? NULL : reply->message);
    reconciler_changed(reconciler);
}

void reconcile_ledger(struct work *work, void *data)
{
    struct reconciler *reconciler = data;

    reconciler_catch_up(reconciler);
    struct host *host = map_get(&reconciler->cluster.hosts, work_key(work));
    auto_json json_t *summary =
        host && host->gpunode ? totals_of_host(&reconciler->cluster, host) : NULL;
    auto_json json_t *orders = summary ? orders_to_json(&reconciler->cluster, host) : NULL;
    if (!summary || (host->revision == host->committed &&
                     hostmem_budget_mib(host) == host->gpunode->host_memory_mib &&
                     digest_json(orders) == host->gpunode->orders_digest &&
                     digest_json(summary) == host->gpunode->summary_digest)) {
        work_done(work);
        return;
    }

    books_begin_write(host);
    json_t *spec =
        json_build("{ss sI so so sO* sO}", "writer", reconciler->config.identity, "hostMemoryMiB",
                   (json_int_t)hostmem_budget_mib(host), "gpus", cards_to_json(host), "assignments",
                   assignments_to_json(host), "remote", orders, "summary", summary);

    /* The agent's status writes move the resourceVersion, but only the spec moves the generation.
     */
    struct write write = {
        .kind = KIND_GPUNODE,
        .verb = KUBE_JSON_PATCH,
        .name = host->name,
        .body = json_build("[ooo]", patch_test("/metadata/uid", json_text(host->gpunode->meta.uid)),
                           patch_test("/metadata/generation", json_integer(host->generation)),
                           patch_set("/spec", spec)),
        .ended = on_written,
    };
    /* With none, the API server stops working out who owns each field, at every write. */
    if (host->gpunode->has_idle_managers)
        json_array_append_new(write.body, patch_set("/metadata/managedFields", json_build("[{}]")));
    write_send(reconciler, work, &write);
}
