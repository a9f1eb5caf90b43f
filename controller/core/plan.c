#include "controller/core/plan.h"

#include <inttypes.h>

const char *reason_name(enum reason reason)
{
    static const char *const names[] = {
        [REASON_NONE] = "",
        [REASON_WAITING_FOR_CAPACITY] = "WaitingForCapacity",
        [REASON_WAITING_FOR_QUOTA] = "WaitingForQuota",
        [REASON_WAITING_FOR_PODS] = "WaitingForPods",
        [REASON_WRITE_FAILED] = "WriteFailed",
        [REASON_NO_MATCHING_GPU] = "NoMatchingGPU",
        [REASON_NO_MATCHING_NODE] = "NoMatchingNode",
        [REASON_EXCEEDS_QUOTA] = "ExceedsQuota",
        [REASON_POOL_NOT_FOUND] = "PoolNotFound",
        [REASON_CLAIM_NOT_FOUND] = "ClaimNotFound",
        [REASON_INVALID_SPEC] = "InvalidSpec",
    };

    return names[reason];
}

void plan_wait(struct plan *plan, enum reason reason, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    free(plan->wait.message);
    plan->wait.reason = reason;
    plan->wait.message = message;
}

void plan_stamp(struct plan *plan, const struct cluster *cluster, int64_t priority, int64_t now_ms)
{
    vec_foreach(part, &plan->parts) {
        (void)snprintf(part->grant, sizeof part->grant, "%012" PRIx64,
                       cluster->next_grant & UINT64_C(0xffffffffffff));
        part->parts = (int64_t)plan->parts.count;
        part->priority = priority;
        part->bound_ms = now_ms;
    }
}

void plan_add_holder(struct plan *plan, const struct pod *pod)
{
    vec_foreach(part, &plan->parts) {
        struct holder *holder = vec_add(&part->holders);

        holder->handle = xstrdup(pod_handle_name(pod));
        holder->pod = xstrdup(pod->meta.name);
        text_copy(holder->pod_uid, sizeof holder->pod_uid, pod->meta.uid);
        vec_foreach(container, &pod->gpu_containers)
            if (pod->claim || text_equal(container->name, part->container))
                strings_add(&holder->containers, container->name);
    }
}

void plan_done(struct plan *plan)
{
    assignments_done(&plan->parts);
    free(plan->wait.message);
    *plan = (struct plan){0};
}
