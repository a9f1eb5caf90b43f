#include "agent/report.h"

#include "lib/api/gpunode_json.h"

static void add_gpu(struct inventory *report, const struct gpu *facts, const char *problem)
{
    struct gpu *gpu = vec_add(&report->gpus);
    *gpu = gpu_copy(facts);
    free(gpu->problem);
    gpu->problem = xstrdup(problem);
}

static bool is_booked(const struct gpunode *gpunode, const char *uuid)
{
    vec_foreach(assignment, &gpunode->assignments)
        if (assignment_find(assignment, uuid))
            return true;
    return false;
}

static int compare_gpus(const void *left, const void *right)
{
    const struct gpu *a = left, *b = right;
    return a->index != b->index ? (a->index < b->index ? -1 : 1) : strcmp(a->uuid, b->uuid);
}

static void add_gpus(struct inventory *report, const struct survey *survey,
                     const struct gpunode *gpunode)
{
    vec_foreach(card, &survey->cards) {
        /* A card that fails its queries has told less than is already known. */
        const struct gpu *known = inventory_find(&gpunode->inventory, card->gpu.uuid);
        add_gpu(report, known && card->gpu.memory_mib == 0 ? known : &card->gpu, card->gpu.problem);
    }

    vec_foreach(gpu, &gpunode->inventory.gpus) {
        if (survey->state != DRIVER_READY)
            add_gpu(report, gpu, survey->problem);
        else if (!survey_find(survey, gpu->uuid) && is_booked(gpunode, gpu->uuid))
            add_gpu(report, gpu, "the driver no longer lists it");
    }
    vec_sort(&report->gpus, compare_gpus);
}

static void add_ready(struct inventory *report, const struct survey *survey)
{
    static const char *const reasons[] = {
        [DRIVER_ABSENT] = "DriverNotFound",
        [DRIVER_FAILED] = "DriverFailed",
        [DRIVER_HUNG] = "DriverHung",
    };
    if (survey->state != DRIVER_READY) {
        conditions_add(&report->conditions, "Ready", false, reasons[survey->state],
                       survey->problem);
        return;
    }

    size_t healthy = 0;
    vec_foreach(gpu, &report->gpus)
        healthy += !gpu->problem;
    auto_free char *message = xasprintf("%zu of %zu GPUs are healthy", healthy, report->gpus.count);
    conditions_add(&report->conditions, "Ready", healthy > 0,
                   healthy > 0 ? "DriverReady" : "NoHealthyGPU", message);
}

struct inventory report_build(const struct survey *survey, const struct gpunode *gpunode,
                              const struct strings *over_limit)
{
    struct inventory report = {
        .driver_version = xstrdup(survey->driver_version),
        .agent_version = xstrdup(GPUPOOL_VERSION),
        .observed_generation = gpunode->meta.generation,
    };

    add_gpus(&report, survey, gpunode);
    add_ready(&report, survey);
    vec_foreach(uid, over_limit)
        strings_add(&report.over_limit, *uid);
    return report;
}

struct inventory report_stopped(const struct gpunode *gpunode)
{
    const struct inventory *written = &gpunode->inventory;
    struct inventory report = {
        .driver_version = xstrdup(written->driver_version),
        .agent_version = xstrdup(written->agent_version),
        .observed_generation = written->observed_generation,
    };

    vec_foreach(gpu, &written->gpus)
        add_gpu(&report, gpu, gpu->problem);
    vec_foreach(uid, &written->over_limit)
        strings_add(&report.over_limit, *uid);
    conditions_add(&report.conditions, "Ready", false, "AgentStopped",
                   "the agent has stopped; no GPU pod can start on this node until it runs again");
    return report;
}

enum urgency report_urgency(const struct inventory *report, const struct gpunode *gpunode)
{
    const struct inventory *written = &gpunode->inventory;
    struct inventory same_generation = *report;
    same_generation.observed_generation = written->observed_generation;

    auto_json json_t *before = inventory_to_json(written, written, 0);
    auto_json json_t *after = inventory_to_json(&same_generation, written, 0);
    if (!json_equal(before, after))
        return REPORT_NOW;
    if (report->observed_generation == written->observed_generation)
        return REPORT_NOTHING;

    vec_foreach(assignment, &gpunode->assignments)
        if (assignment->shrunk_generation > written->observed_generation)
            return REPORT_NOW;
    return REPORT_WHEN_QUIET;
}
