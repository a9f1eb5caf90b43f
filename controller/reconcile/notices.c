#include "controller/reconcile/context.h"

#include "lib/api/names.h"

static void tell(struct reconciler *reconciler, const char *api_version, const char *kind,
                 const struct meta *meta, const struct notice *notice)
{
    struct event_subject subject = {api_version, kind, meta->namespace, meta->name, meta->uid};

    recorder_emit(reconciler->recorder, &subject, EVENT_NORMAL, notice->reason, notice->message);
}

void notices_emit(struct reconciler *reconciler)
{
    struct cluster *cluster = &reconciler->cluster;

    vec_foreach(notice, &cluster->notices) {
        const struct claim *claim = map_get(&cluster->claims, notice->claim);
        const struct pod *owner = claim ? cluster_owner_of(cluster, claim) : NULL;
        const struct pointers *pods = multimap_get(&cluster->pods_by_claim, notice->claim);

        if (claim)
            tell(reconciler, GPUPOOL_API_VERSION, "GPUClaim", &claim->meta, notice);
        if (owner)
            tell(reconciler, "v1", "Pod", &owner->meta, notice);
        vec_foreach(pod, pods)
            tell(reconciler, "v1", "Pod", &((const struct pod *)*pod)->meta, notice);
    }
    cluster_clear_notices(cluster);
}
