#include "lib/api/gpunode_json.h"

#include "lib/api/extremes.h"
#include "lib/api/holder_json.h"
#include "lib/api/meta_json.h"
#include "lib/api/remote_json.h"
#include "lib/base/timestamp.h"
#include "lib/codec/digest.h"

/* Decoded strings are never NULL unless the struct says so, and amounts are small enough to add
 * up, whoever wrote the object. */
static int64_t amount_at(const json_t *object, const char *path)
{
    int64_t amount = json_int_at(object, path, 0);

    return amount < 0 ? 0 : amount > CLAIM_MAX_MEMORY_MIB ? CLAIM_MAX_MEMORY_MIB : amount;
}

static int64_t host_amount_at(const json_t *object, const char *path)
{
    int64_t mib = json_int_at(object, path, 0);

    return mib < 0 ? 0 : smaller(mib, HOST_MAX_MEMORY_MIB);
}

static json_t *unless_zero(int64_t value)
{
    return value ? json_integer(value) : NULL;
}

static json_t *unless_false(bool value)
{
    return value ? json_true() : NULL;
}

static struct allocation allocation_from_json(const json_t *json)
{
    return (struct allocation){
        .gpu = json_dup_or_empty(json, "uuid"),
        .model = json_dup_or_empty(json, "model"),
        .portion.memory_request_mib = amount_at(json, "memoryRequestMiB"),
        .portion.memory_limit_mib = amount_at(json, "memoryLimitMiB"),
        .portion.compute_request = amount_at(json, "computeRequest"),
        .portion.compute_limit = amount_at(json, "computeLimit"),
        .portion.spills = json_true_at(json, "spills"),
        .portion.request_percent = smaller(amount_at(json, "memoryRequestPercent"), 100),
        .held_mib = amount_at(json, "heldMiB"),
        .held_firm_mib = amount_at(json, "heldFirmMiB"),
        .wanted_mib = amount_at(json, "wantedMiB"),
        .wanted_firm_mib = amount_at(json, "wantedFirmMiB"),
        .wanted_compute = amount_at(json, "wantedCompute"),
    };
}

static json_t *allocation_to_json(const struct allocation *allocation)
{
    const struct portion *portion = &allocation->portion;

    /* clang-format off */
    return json_build("{ss ss sI sI so* so* so* so* so* so* so* so* so*}",
        "uuid", allocation->gpu,
        "model", allocation->model,
        "memoryRequestMiB", (json_int_t)portion->memory_request_mib,
        "memoryLimitMiB", (json_int_t)portion->memory_limit_mib,
        "computeRequest", unless_zero(portion->compute_request),
        "computeLimit", unless_zero(portion->compute_limit),
        "spills", unless_false(portion->spills),
        "memoryRequestPercent", unless_zero(portion->request_percent),
        "heldMiB", unless_zero(allocation->held_mib),
        "heldFirmMiB", unless_zero(allocation->held_firm_mib),
        "wantedMiB", unless_zero(allocation->wanted_mib),
        "wantedFirmMiB", unless_zero(allocation->wanted_firm_mib),
        "wantedCompute", unless_zero(allocation->wanted_compute));
    /* clang-format on */
}

static const char *const state_names[] = {
    [ASSIGNMENT_BOUND] = "Bound",
    [ASSIGNMENT_RESERVED] = "Reserved",
    [ASSIGNMENT_RELEASING] = "Releasing",
    [ASSIGNMENT_SUSPENDED] = "Suspended",
};

/* A state of a later release counts as Bound, which keeps its room. */
static enum assignment_state state_from_name(const char *name)
{
    for (size_t state = 0; state < ARRAY_SIZE(state_names); state++)
        if (text_equal(name, state_names[state]))
            return (enum assignment_state)state;
    return ASSIGNMENT_BOUND;
}

static struct preemption preemption_from_json(const json_t *json)
{
    struct preemption preemption = {.since_ms = json_time_at(json, "since"),
                                    .fellows = amount_at(json, "fellows"),
                                    .suspend = json_true_at(json, "suspend")};

    text_copy(preemption.by_claim_uid, UID_SIZE, json_text_at(json, "byClaimUID"));
    return preemption;
}

static json_t *preemption_to_json(const struct preemption *preemption)
{
    if (!preemption->since_ms)
        return NULL;
    return json_build("{ss ss sI so*}", "byClaimUID", preemption->by_claim_uid, "since",
                      timestamp_micro(preemption->since_ms).text, "fellows",
                      (json_int_t)preemption->fellows, "suspend",
                      unless_false(preemption->suspend));
}

static struct leg leg_from_json(const json_t *json)
{
    struct leg leg = {.remote = json_is_object(json),
                      .first = amount_at(json, "first"),
                      .mixed = json_true_at(json, "mixedModels")};

    text_copy(leg.set, sizeof leg.set, json_text_at(json, "set"));
    return leg;
}

static json_t *leg_to_json(const struct leg *leg)
{
    if (!leg->remote)
        return NULL;
    return json_build("{ss sI so*}", "set", leg->set, "first", (json_int_t)leg->first,
                      "mixedModels", unless_false(leg->mixed));
}

static struct assignment assignment_from_json(const json_t *json)
{
    const json_t *gpus = json_at(json, "gpus"), *handles = json_at(json, "handles"), *item;
    bool physical = gpu_mode_from_name(json_text_at(json, "mode")) == MODE_PHYSICAL;
    int64_t priority = (int32_t)json_int_at(json, "priority", 0);
    struct assignment assignment = {
        .namespace = json_dup_or_empty(json, "namespace"),
        .claim = json_dup_or_empty(json, "claim"),
        .container = json_dup_at(json, "container"),
        .pool = json_dup_or_empty(json, "pool"),
        .gang = json_dup_at(json, "gang"),
        .priority = priority,
        .own_priority = (int32_t)json_int_at(json, "ownPriority", priority),
        .bound_ms = json_time_at(json, "boundAt"),
        .parts = amount_at(json, "parts"),
        .stage = amount_at(json, "stage"),
        .leg = leg_from_json(json_at(json, "leg")),
        .mode = physical ? MODE_PHYSICAL : MODE_VIRTUAL,
        .state = state_from_name(json_text_at(json, "state")),
        .reclaimed = json_true_at(json, "reclaimed"),
        .preemption = preemption_from_json(json_at(json, "preemption")),
        .suspendable = json_true_at(json, "suspendable"),
        .suspend_generation = json_int_at(json, "suspendGeneration", 0),
        .shrunk_generation = json_int_at(json, "shrunkGeneration", 0),
    };

    text_copy(assignment.claim_uid, sizeof assignment.claim_uid, json_text_at(json, "claimUID"));
    text_copy(assignment.grant, sizeof assignment.grant, json_text_at(json, "grant"));
    json_each(item, gpus)
        *vec_add(&assignment.allocations) = allocation_from_json(item);
    json_each(item, handles)
        *vec_add(&assignment.holders) = holder_from_json(item);
    return assignment;
}

json_t *assignment_to_json(const struct assignment *assignment)
{
    json_t *gpus = json_build("[]"), *handles = assignment->holders.count ? json_build("[]") : NULL;

    vec_foreach(allocation, &assignment->allocations)
        json_array_append_new(gpus, allocation_to_json(allocation));
    vec_foreach(holder, &assignment->holders)
        json_array_append_new(handles, holder_to_json(holder));

    /* clang-format off */
    return json_build("{ss ss ss ss* ss ss* so* so* ss ss sI so* so* ss ss so* so* so* so* so* so so*}",
        "claimUID", assignment->claim_uid,
        "namespace", assignment->namespace,
        "claim", assignment->claim,
        "container", assignment->container,
        "pool", assignment->pool,
        "gang", assignment->gang,
        "priority", unless_zero(assignment->priority),
        "ownPriority", assignment->own_priority == assignment->priority ? NULL : json_integer(assignment->own_priority),
        "boundAt", timestamp_micro(assignment->bound_ms).text,
        "grant", assignment->grant,
        "parts", (json_int_t)assignment->parts,
        "stage", unless_zero(assignment->stage),
        "leg", leg_to_json(&assignment->leg),
        "mode", gpu_mode_name(assignment->mode),
        "state", state_names[assignment->state],
        "reclaimed", unless_false(assignment->reclaimed),
        "preemption", preemption_to_json(&assignment->preemption),
        "suspendable", unless_false(assignment->suspendable),
        "suspendGeneration", unless_zero(assignment->suspend_generation),
        "shrunkGeneration", unless_zero(assignment->shrunk_generation),
        "gpus", gpus,
        "handles", handles);
    /* clang-format on */
}

static struct setting setting_from_json(const json_t *json)
{
    enum card_state state = card_state_from_name(json_text_at(json, "state"));

    return (struct setting){
        .state = state == CARD_STATE_UNSET ? CARD_ACTIVE : state,
        .kept_for = gpu_mode_from_name(json_text_at(json, "keptFor")),
        .step = switch_step_from_name(json_text_at(json, "switch")),
        .emptied_generation = json_int_at(json, "emptiedGeneration", 0),
        .lost_ms = json_time_at(json, "lostAt"),
    };
}

json_t *setting_to_json(const char *uuid, enum gpu_mode carried, const struct setting *setting)
{
    /* clang-format off */
    return json_build("{ss ss* ss* ss* ss* so* so*}",
        "uuid", uuid,
        "mode", carried == MODE_UNSET ? NULL : gpu_mode_name(carried),
        "state", setting->state == CARD_ACTIVE ? NULL : card_state_name(setting->state),
        "keptFor", setting->kept_for == MODE_UNSET ? NULL : gpu_mode_name(setting->kept_for),
        "switch", setting->step == SWITCH_NONE ? NULL : switch_step_name(setting->step),
        "emptiedGeneration", unless_zero(setting->emptied_generation),
        "lostAt", setting->lost_ms ? json_text(timestamp_micro(setting->lost_ms).text) : NULL);
    /* clang-format on */
}

static struct gpu gpu_from_json(const json_t *json)
{
    bool lost = json_true_at(json, "lost");
    const char *problem = json_text_at(json, "problem");

    return (struct gpu){
        .uuid = json_dup_or_empty(json, "uuid"),
        .model = json_dup_or_empty(json, "model"),
        .bus_id = json_dup_or_empty(json, "busID"),
        .compute_capability = json_dup_or_empty(json, "computeCapability"),
        .index = amount_at(json, "index"),
        .multiprocessors = amount_at(json, "multiprocessors"),
        .numa_node = json_int_at(json, "numaNode", -1),
        .memory_mib = amount_at(json, "memoryMiB"),
        .reserved_mib = amount_at(json, "reservedMiB"),
        .outsider_mib = amount_at(json, "outsiderMiB"),
        .problem = xstrdup(lost && !problem ? "it is lost" : problem),
        .lost = lost,
        .can_spill = json_true_at(json, "canSpill"),
        .links = links_parse(json_text_at(json, "links")),
    };
}

static json_t *gpu_to_json(const struct gpu *gpu, size_t position)
{
    auto_free char *links = links_format(&gpu->links, position);

    /* clang-format off */
    return json_build("{so sI so so so so* so* ss* sI sI so* so* sb so* so*}",
        "uuid", json_text(gpu->uuid),
        "index", (json_int_t)gpu->index,
        "model", json_text(gpu->model),
        "busID", json_text(gpu->bus_id),
        "computeCapability", json_text(gpu->compute_capability),
        "multiprocessors", unless_zero(gpu->multiprocessors),
        "numaNode", gpu->numa_node >= 0 ? json_integer(gpu->numa_node) : NULL,
        "links", links,
        "memoryMiB", (json_int_t)gpu->memory_mib,
        "reservedMiB", (json_int_t)gpu->reserved_mib,
        "outsiderMiB", unless_zero(gpu->outsider_mib),
        "canSpill", unless_false(gpu->can_spill),
        "healthy", !gpu->problem,
        "lost", unless_false(gpu->lost),
        "problem", gpu->problem ? json_text(gpu->problem) : NULL);
    /* clang-format on */
}

static struct offender offender_from_json(const json_t *json)
{
    struct offender offender = {.message = json_dup_or_empty(json, "message"),
                                .reason = json_dup_at(json, "reason")};

    text_copy(offender.pod_uid, sizeof offender.pod_uid, json_text_at(json, "podUID"));
    text_copy(offender.claim_uid, sizeof offender.claim_uid, json_text_at(json, "claimUID"));
    return offender;
}

static json_t *offender_to_json(const struct offender *offender)
{
    return json_build("{ss ss so ss*}", "podUID", offender->pod_uid, "claimUID",
                      offender->claim_uid, "message", json_text(offender->message), "reason",
                      offender->reason);
}

static struct suspension suspension_from_json(const json_t *json)
{
    struct suspension suspension = {.failure = xstrdup(json_text_at(json, "failure"))};

    text_copy(suspension.claim_uid, sizeof suspension.claim_uid, json_text_at(json, "claimUID"));
    return suspension;
}

static json_t *suspensions_to_json(const struct inventory *inventory)
{
    json_t *array = inventory->suspensions.count ? json_build("[]") : NULL;

    vec_foreach(suspension, &inventory->suspensions) {
        json_t *failure = suspension->failure ? json_text(suspension->failure) : NULL;

        json_array_append_new(
            array, json_build("{ss so*}", "claimUID", suspension->claim_uid, "failure", failure));
    }
    return array;
}

static void inventory_from_json(const json_t *object, struct inventory *inventory)
{
    const json_t *status = json_at(object, "status"), *gpus = json_at(status, "gpus"), *item;
    const json_t *offenders = json_at(status, "offenders");
    const json_t *suspensions = json_at(status, "suspensions");

    json_each(item, gpus)
        if (inventory->gpus.count < GPUNODE_MAX_GPUS && !text_empty(json_text_at(item, "uuid")) &&
            !inventory_find(inventory, json_text_at(item, "uuid")))
            *vec_add(&inventory->gpus) = gpu_from_json(item);
    /* Links go by position, so they mean nothing once a card has been left out. */
    vec_foreach(gpu, &inventory->gpus)
        if (gpu->links.count != inventory->gpus.count ||
            json_array_size(gpus) != inventory->gpus.count)
            vec_done(&gpu->links);
    inventory->driver_version = json_dup_at(status, "driverVersion");
    inventory->agent_version = json_dup_at(status, "agentVersion");
    inventory->observed_generation = json_int_at(status, "observedGeneration", 0);
    json_strings_at(status, "overLimit", &inventory->over_limit);
    json_strings_at(status, "occupied", &inventory->occupied);
    json_each(item, offenders)
        *vec_add(&inventory->offenders) = offender_from_json(item);
    json_each(item, suspensions)
        *vec_add(&inventory->suspensions) = suspension_from_json(item);
    inventory->host_held_mib = host_amount_at(status, "hostHeldMiB");
    inventory->ends = remote_ends_from_json(json_at(status, "remote"));
    conditions_from_json(object, &inventory->conditions);
}

json_t *inventory_to_json(const struct inventory *inventory, const struct inventory *previous,
                          int64_t now_ms)
{
    json_t *gpus = json_build("[]");
    json_t *offenders = inventory->offenders.count ? json_build("[]") : NULL;

    for (size_t i = 0; i < inventory->gpus.count; i++)
        json_array_append_new(gpus, gpu_to_json(&inventory->gpus.items[i], i));
    vec_foreach(offender, &inventory->offenders)
        json_array_append_new(offenders, offender_to_json(offender));

    /* clang-format off */
    return json_build("{so so so sI so so* so* so* so* so* so}",
        "gpus", gpus,
        "driverVersion", json_text(inventory->driver_version),
        "agentVersion", json_text(inventory->agent_version),
        "observedGeneration", (json_int_t)inventory->observed_generation,
        "overLimit", json_from_strings(&inventory->over_limit),
        "occupied", inventory->occupied.count ? json_from_strings(&inventory->occupied) : NULL,
        "offenders", offenders,
        "suspensions", suspensions_to_json(inventory),
        "hostHeldMiB", unless_zero(inventory->host_held_mib),
        "remote", remote_ends_to_json(&inventory->ends),
        "conditions", conditions_to_json(&inventory->conditions,
                                         previous ? &previous->conditions : NULL, now_ms));
    /* clang-format on */
}

static bool has_idle_managers(const json_t *object)
{
    const json_t *managers = json_at(object, "metadata.managedFields"), *manager;

    json_each(manager, managers)
        if (text_equal(json_text_at(manager, "operation"), "Apply"))
            return false;
    return json_array_size(managers) > 0;
}

struct gpunode *gpunode_from_json(const json_t *object)
{
    const json_t *assignments = json_at(object, "spec.assignments"), *item;
    const json_t *cards = json_at(object, "spec.gpus");
    struct gpunode *gpunode = xnew(struct gpunode);

    meta_from_json(object, &gpunode->meta);
    json_each(item, assignments)
        *vec_add(&gpunode->assignments) = assignment_from_json(item);
    json_each(item, cards)
        if (json_text_at(item, "uuid"))
            card_settings_add(&gpunode->settings, json_text_at(item, "uuid"),
                              setting_from_json(item));
    gpunode->host_memory_mib = host_amount_at(object, "spec.hostMemoryMiB");
    gpunode->orders = remote_orders_from_json(json_at(object, "spec.remote"));
    gpunode->orders_digest = digest_json(json_at(object, "spec.remote"));
    gpunode->summary_digest = digest_json(json_at(object, "spec.summary"));
    inventory_from_json(object, &gpunode->inventory);
    gpunode->has_idle_managers = has_idle_managers(object);
    return gpunode;
}
