#include "controller/reconcile/context.h"

#include "controller/core/books.h"
#include "controller/core/notes.h"
#include "controller/core/notices.h"
#include "controller/core/overrides.h"
#include "controller/core/server.h"
#include "lib/api/names.h"

static void tell(struct reconciler *reconciler, const char *api_version, const char *kind,
                 const struct meta *meta, enum event_type type, const struct notice *notice)
{
    struct event_subject subject = {api_version, kind, meta->namespace, meta->name, meta->uid};

    recorder_emit(reconciler->recorder, &subject, type, notice->reason, notice->message);
}

static void tell_all(struct reconciler *reconciler, enum event_type type,
                     const struct notice *notice)
{
    const struct cluster *cluster = &reconciler->cluster;
    const struct claim *claim = map_get(&cluster->claims, notice->claim);
    const struct host *host = map_get(&cluster->hosts, notice->node);
    const struct pod *owner = claim ? cluster_owner_of(cluster, claim) : NULL;
    const struct pointers *pods = multimap_get(&cluster->pods_by_claim, notice->claim);

    if (host && host->gpunode)
        tell(reconciler, GPUPOOL_API_VERSION, "GPUNode", &host->gpunode->meta, type, notice);
    if (claim)
        tell(reconciler, GPUPOOL_API_VERSION, "GPUClaim", &claim->meta, type, notice);
    if (owner)
        tell(reconciler, "v1", "Pod", &owner->meta, type, notice);
    vec_foreach(pod, pods)
        tell(reconciler, "v1", "Pod", &((const struct pod *)*pod)->meta, type, notice);
}

void notices_emit(struct reconciler *reconciler)
{
    vec_foreach(notice, &reconciler->cluster.notices)
        tell_all(reconciler, notice->warning ? EVENT_WARNING : EVENT_NORMAL, notice);
    cluster_clear_notices(&reconciler->cluster);
}

void notices_emit_on_cards(struct reconciler *reconciler, const struct claim *claim)
{
    const struct grant *grant = books_grant_of_claim(&reconciler->cluster, claim->meta.uid);
    auto_cleanup(conditions_done) struct conditions conditions = {0};

    if (!grant || !legs_are_committed(grant) || grant->leaving || grant_is_reserved(grant))
        return;
    notes_on_claim(grant, claim, &conditions);
    vec_foreach(condition, &conditions) {
        const struct condition *told = conditions_find(&claim->conditions, condition->type);

        if (!told || !text_equal(told->reason, condition->reason))
            tell_all(reconciler,
                     condition->status || text_equal(condition->reason, REASON_SERVER_STARTING)
                         ? EVENT_NORMAL
                         : EVENT_WARNING,
                     &(struct notice){claim->meta.key, condition->reason,
                                      .message = condition->message});
    }
}

void notices_emit_on_pool(struct reconciler *reconciler, const struct pool *pool)
{
    const struct condition *told = conditions_find(&pool->conditions, "OverridesValid");
    auto_buffer struct buffer text = {0};
    const char *reason = strays_reason(overrides_list_strays(&reconciler->cluster, pool, &text));

    if (reason && !(told && text_equal(told->message, text.data)))
        tell(reconciler, GPUPOOL_API_VERSION, "GPUPool", &pool->meta, EVENT_WARNING,
             &(struct notice){.reason = reason, .message = text.data});
}
