#include "controller/core/decide.h"

#include "controller/core/books.h"
#include "controller/core/nodefit.h"
#include "controller/core/place.h"
#include "controller/core/resize.h"
#include "controller/core/restore.h"

bool claim_is_waiting(const struct cluster *cluster, const struct claim *claim)
{
    const struct grant *grant = books_grant_of_claim(cluster, claim->meta.uid);

    if (claim->meta.deleting)
        return false;
    if (grant)
        return resize_is_due(grant, claim);
    return !claim->container && !restore_needs_claim(cluster, claim);
}

void decide_claim(const struct cluster *cluster, const struct claim *claim, int64_t now_ms,
                  struct plan *plan)
{
    struct grant *grant = books_grant_of_claim(cluster, claim->meta.uid);
    struct need need = {claim, STAGE_ALWAYS};
    struct demand demand = {.needs = {&need, 1}};

    if (grant)
        resize(cluster, grant, claim, now_ms, plan);
    else
        place(cluster, &demand, now_ms, plan);
}

static void place_inline(const struct cluster *cluster, const struct pod *pod, int64_t now_ms,
                         struct plan *plan)
{
    struct demand demand = {.pod = pod};

    vec_foreach(container, &pod->gpu_containers)
        *vec_add(&demand.needs) =
            (struct need){cluster_claim_for(cluster, pod, container), container->stage};
    place(cluster, &demand, now_ms, plan);
    vec_done(&demand.needs);
}

static void join(const struct cluster *cluster, const struct pod *pod, struct grant *grant,
                 int64_t now_ms, struct plan *plan)
{
    auto_cleanup(nodefit_done) struct nodefit nodefit;
    nodefit_init(&nodefit, cluster, pod, now_ms);

    enum node_fit fit = nodefit_check(&nodefit, grant->host);
    if (fit == NODE_FITS) {
        *plan = (struct plan){grant->host, grant_copy_parts(grant), grant, {0}};
        return;
    }
    plan_wait(plan, node_fit_lasts(fit) ? REASON_NO_MATCHING_NODE : REASON_WAITING_FOR_CAPACITY,
              "GPUClaim %s is in use on %s, a node that %s", grant->parts.items->claim,
              grant->host->name, node_fit_text(fit));
    plan->wait.on_pods = true;
}

/* A claim that no pod runs on goes where its first pod can. That may be a node that it could not
 * have had alone, behind a taint that the pod tolerates. */
static void place_on_claim(const struct cluster *cluster, const struct pod *pod, int64_t now_ms,
                           struct plan *plan)
{
    const struct claim *claim = cluster_claim_for(cluster, pod, pod->gpu_containers.items);
    const char *name = strchr(pod->claim, '/') + 1;

    if (!claim) {
        plan_wait(plan, REASON_CLAIM_NOT_FOUND, "namespace %s has no standing GPUClaim named %s",
                  pod->meta.namespace, name);
        return;
    }

    struct grant *grant = books_grant_of_claim(cluster, claim->meta.uid);
    if (grant)
        join(cluster, pod, grant, now_ms, plan);
    if (plan->host || (grant && grant_has_holders(grant)))
        return;

    struct need need = {claim, STAGE_ALWAYS};
    plan_done(plan);
    place(cluster, &(struct demand){.needs = {&need, 1}, .pod = pod, .replaces = grant}, now_ms,
          plan);
}

/* The webhook refuses such a pod, but a claim's mode can be edited after that. */
static void refuse_privileged_slice(const struct pod *pod, struct plan *plan)
{
    vec_foreach(container, &pod->gpu_containers) {
        vec_foreach(part, &plan->parts) {
            if (container->privileged && part->mode == MODE_VIRTUAL &&
                (pod->claim || text_equal(part->container, container->name))) {
                plan_done(plan);
                plan_wait(plan, REASON_INVALID_SPEC,
                          "container %s is privileged, so it cannot be held to a Virtual claim",
                          container->name);
                return;
            }
        }
    }
}

void decide_pod(const struct cluster *cluster, const struct pod *pod, int64_t now_ms,
                struct plan *plan)
{
    if (restore_is_due(cluster, pod)) {
        restore(cluster, pod, now_ms, plan);
        return;
    }
    if (pod->meta.deleting)
        return;
    if (pod->claim)
        place_on_claim(cluster, pod, now_ms, plan);
    else
        place_inline(cluster, pod, now_ms, plan);
    refuse_privileged_slice(pod, plan);
    if (plan->host)
        plan_add_holder(plan, pod);
}
