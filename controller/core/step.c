#include "controller/core/step.h"

#include "controller/core/books.h"
#include "controller/core/eviction.h"
#include "controller/core/queue.h"
#include "controller/core/server.h"
#include "controller/core/suspension.h"
#include "lib/api/extremes.h"

/* Neither the scheduler nor the kubelet looks again once a handle is reserved, so an allocation may
 * go only before that, or when the pod is bound elsewhere and cannot have used it. */
static bool may_deallocate(const struct pod *pod, const struct handle *handle)
{
    if (pod->node)
        return !handle_reaches(handle, pod->node) && !handle_has_strangers(handle);
    return handle->reserved_for.count == 0;
}

/* A local pod keeps its cards when their ledger is lost, but a client's servers go with it. */
static bool is_stranded_client(const struct cluster *cluster, const struct pod *pod,
                               const struct handle *handle)
{
    const struct wait *wait = queue_wait_of_pod(cluster, pod);

    return pod->node && handle && handle_is_remote(handle) && wait &&
           wait->reason != REASON_WAITING_FOR_PREEMPTION;
}

static struct step without_grant(const struct cluster *cluster, const struct pod *pod,
                                 struct step step)
{
    if (step.handle && step.handle->node && !handle_reaches(step.handle, pod->node)) {
        step.kind = may_deallocate(pod, step.handle) ? STEP_DEALLOCATE : STEP_NONE;
        return step;
    }
    step.kind = STEP_QUEUE;
    if (!step.grant && is_stranded_client(cluster, pod, step.handle)) {
        step.kind = STEP_EVICT;
        step.queues = true;
        step.ouster = (struct ouster){.reason = "GPULost",
                                      .text = "its remote GPUs are lost, and no others are free"};
        return step;
    }
    vec_foreach(container, &pod->gpu_containers) {
        if (container->claim && !cluster_claim_for(cluster, pod, container)) {
            step.kind = STEP_CREATE_CLAIM;
            step.container = container;
            break;
        }
    }
    return step;
}

/* While the scheduler binds pods that were allocated no later, this one has not had its turn. */
static int64_t bind_deadline_ms(const struct cluster *cluster, const struct pod *pod,
                                int64_t now_ms)
{
    const struct history *history = map_get(&cluster->histories, pod->meta.uid);
    const struct last_binding *last = &cluster->last_binding;
    int64_t since_ms = history && history->allocated_ms ? history->allocated_ms : now_ms;

    if (last->allocated_ms && last->allocated_ms <= since_ms)
        since_ms = larger(since_ms, last->bound_ms);
    return since_ms + cluster->bind_timeout_ms;
}

static struct step once_allocated(const struct cluster *cluster, const struct pod *pod,
                                  struct step step, int64_t now_ms)
{
    const struct handle *handle = step.handle;
    int64_t deadline_ms = bind_deadline_ms(cluster, pod, now_ms);
    bool misplaced = !text_equal(handle->node, grant_place(step.grant)) || pod->node;

    /* When no node suits the scheduler, it leaves the allocation under a pod that never starts. */
    if (may_deallocate(pod, handle)) {
        if (misplaced || now_ms >= deadline_ms)
            step.kind = STEP_DEALLOCATE;
        else
            step.again_ms = deadline_ms;
    } else if (pod->node && handle_is_remote(handle) != grant_is_remote(step.grant)) {
        step.kind = STEP_EVICT; /* as after a ledger was lost */
        step.ouster = (struct ouster){.reason = "Moved",
                                      .text = "its GPUClaim has changed between local and remote"};
    }
    return step;
}

static enum step_kind before_allocation(const struct cluster *cluster, const struct pod *pod,
                                        const struct step *step)
{
    const struct history *history = map_get(&cluster->histories, pod->meta.uid);
    const char *node = grant_place(step->grant);
    bool is_remote = grant_is_remote(step->grant);

    if (pod->node ? !is_remote && !text_equal(pod->node, node)
                  : history && text_equal(history->erased_from, node))
        return STEP_WITHDRAW;
    if (!legs_are_committed(step->grant))
        return STEP_NONE;
    /* The kubelet waits only briefly, and a server may have an image to pull. But if the pod has
     * its node already, a kubelet that finds no handle does not look again for a minute. */
    if (!step->handle)
        return !is_remote || pod->node || servers_are_ready(step->grant) ? STEP_CREATE_HANDLE
                                                                         : STEP_NONE;
    return step->handle->meta.deleting ? STEP_NONE : STEP_ALLOCATE;
}

static bool lost_its_claim(const struct cluster *cluster, const struct grant *grant)
{
    vec_foreach(part, &grant->parts)
        if (part->state == ASSIGNMENT_RELEASING)
            return true;
    return grant_is_suspended(grant) && grant_lost_a_claim(cluster, grant);
}

/* A deadline of 0 never comes. */
static struct step end_by(const struct pod *pod, struct step step, int64_t deadline_ms,
                          int64_t now_ms)
{
    if (pod->killed)
        return step;
    if (deadline_ms && now_ms >= deadline_ms) {
        step.kind = STEP_KILL;
        return step;
    }
    step.kind = pod->meta.deleting ? STEP_NONE : STEP_EVICT;
    step.again_ms = deadline_ms;
    return step;
}

static struct step as_victim(const struct cluster *cluster, const struct pod *pod, struct step step,
                             int64_t now_ms)
{
    if (step.grant->keeps_pods || !eviction_is_firm(cluster, step.grant))
        return step;
    return end_by(pod, step, eviction_deadline_ms(step.grant), now_ms);
}

static bool settings_are_committed(const struct grant *grant)
{
    auto_legs struct legs legs = legs_all(grant);

    vec_foreach(leg, &legs)
        if (!books_settings_are_committed((*leg)->host))
            return false;
    return true;
}

/* A pod that cannot have started is placed again instead of being evicted. But once it has a
 * handle, an allocation may be on its way, and must arrive before it can be erased. */
static struct step as_ousted(const struct cluster *cluster, const struct pod *pod, struct step step,
                             int64_t now_ms)
{
    bool stays = !pod->meta.deleting;

    if (stays && !step.handle)
        step.kind = STEP_WITHDRAW;
    else if (stays && !step.handle->node)
        step.kind = before_allocation(cluster, pod, &step);
    else if (stays && may_deallocate(pod, step.handle))
        step.kind = STEP_DEALLOCATE;
    else if (settings_are_committed(step.grant))
        return end_by(pod, step, step.ouster.deadline_ms, now_ms);
    return step;
}

bool step_reclaims_memory(const struct step *step)
{
    return step->offender && text_equal(step->offender->reason, OFFENCE_MEMORY_NOT_RETURNED);
}

static struct step as_debtor(const struct cluster *cluster, const struct pod *pod, struct step step,
                             int64_t now_ms)
{
    const struct history *history = map_get(&cluster->histories, pod->meta.uid);
    int64_t since_ms = history && history->offended_ms ? history->offended_ms : now_ms;

    return end_by(pod, step, since_ms + host_preemption_timeout_ms(step.grant->host), now_ms);
}

/* A server does only what its clients ask, so they answer for it. */
static const struct offender *offence_of_servers(const struct grant *grant)
{
    auto_legs struct legs legs = legs_held(grant);

    vec_foreach(leg, &legs) {
        const struct pod *server = server_of(*leg);
        const struct offender *offender =
            server ? inventory_offender(&(*leg)->host->gpunode->inventory, server->meta.uid) : NULL;

        if (offender)
            return offender;
    }
    return NULL;
}

/* Only the agent of the pod's own node is believed. */
static const struct offender *offence_of(const struct pod *pod, const struct grant *grant)
{
    if (grant && grant_is_remote(grant))
        return pod->node ? offence_of_servers(grant) : NULL;
    if (!grant || grant_is_reserved(grant) || !grant->host->gpunode ||
        !text_equal(pod->node, grant->host->name))
        return NULL;
    return inventory_offender(&grant->host->gpunode->inventory, pod->meta.uid);
}

struct step pod_next_step(const struct cluster *cluster, const struct pod *pod, int64_t now_ms)
{
    if (!pod->handle || pod->server || pod->ended || pod->gated)
        return (struct step){0};

    struct step step = {.grant = books_grant_of_pod(cluster, pod),
                        .handle = cluster_handle_of(cluster, pod)};
    if (step.grant && step.grant->leaving)
        return as_victim(cluster, pod, step, now_ms);
    const struct offender *offender = offence_of(pod, step.grant);
    if (offender && text_equal(offender->reason, OFFENCE_MEMORY_NOT_RETURNED)) {
        step.offender = offender;
        return as_debtor(cluster, pod, step, now_ms);
    }
    if (step.grant)
        step.ouster = ouster_of(step.grant);
    if (step.ouster.cause != OUSTER_NONE)
        return as_ousted(cluster, pod, step, now_ms);
    if (pod->meta.deleting) {
        /* It may run for its whole grace period, so a grant that was lost is still restored. */
        if (!step.grant && step.handle && pod->node && text_equal(pod->node, step.handle->node))
            step.kind = STEP_QUEUE;
        return step;
    }
    if (!step.grant || grant_is_reserved(step.grant))
        return without_grant(cluster, pod, step);

    step.offender = offender;
    step.failure = suspension_failure(step.grant);
    if (step.offender || step.failure || lost_its_claim(cluster, step.grant))
        step.kind = STEP_EVICT;
    else if (step.handle && step.handle->node)
        return once_allocated(cluster, pod, step, now_ms);
    else
        step.kind = before_allocation(cluster, pod, &step);
    return step;
}
