#include "controller/reconcile/totals.h"

#include <inttypes.h>

#include "controller/core/backlog.h"
#include "controller/core/notes.h"
#include "controller/core/overrides.h"
#include "controller/core/pools.h"
#include "controller/core/quota.h"
#include "controller/core/rank.h"
#include "controller/core/tally.h"
#include "lib/api/meta_json.h"
#include "lib/base/quantity.h"

static json_t *memory_column(int64_t used_mib, int64_t total_mib)
{
    return json_sprintf("%s/%s", quantity_rounded_from_mib(used_mib).text,
                        total_mib == QUOTA_UNLIMITED ? "-"
                                                     : quantity_rounded_from_mib(total_mib).text);
}

static json_t *count_column(int64_t used, int64_t total)
{
    if (total == QUOTA_UNLIMITED)
        return json_sprintf("%" PRId64 "/-", used);
    return json_sprintf("%" PRId64 "/%" PRId64, used, total);
}

/* As "4 x H100, 2 x L4". */
static json_t *models_column(const struct host *host)
{
    auto_strings struct strings seen = {0};
    auto_buffer struct buffer text = {0};

    vec_foreach(card, &host->cards) {
        int count = 0;

        if (strings_contain(&seen, card->gpu->model))
            continue;
        strings_add(&seen, card->gpu->model);
        vec_foreach(other, &host->cards)
            count += text_equal(other->gpu->model, card->gpu->model);
        buffer_printf(&text, "%s%d x %s", text.length ? ", " : "", count, card->gpu->model);
    }
    return json_text(text.length ? text.data : "0");
}

json_t *totals_of_host(const struct cluster *cluster, const struct host *host)
{
    auto_buffer struct buffer notes = {0};
    struct tally tally = {0};

    bool is_ready = host_is_ready(host);
    notes_on_host(cluster, host, &notes);
    tally_add_host(&tally, host);
    /* clang-format off */
    return json_build("{ss ss so sI sI sI so so sI ss*}",
        "ready", is_ready ? "True" : "False",
        "pool", host->pool ? host->pool->meta.name : "<none>",
        "gpus", models_column(host),
        "physical", (json_int_t)tally.physical,
        "virtual", (json_int_t)tally.virtual,
        "free", (json_int_t)tally.free,
        "memory", memory_column(tally.booked_mib, tally.capacity_mib),
        "compute", count_column(tally.booked_compute, tally.capacity_compute),
        "claims", (json_int_t)tally.claims + tally.further_legs,
        "notes", notes.length ? notes.data : NULL);
    /* clang-format on */
}

static void add_overrides(struct conditions *conditions, const struct cluster *cluster,
                          const struct pool *pool)
{
    auto_buffer struct buffer text = {0};
    const char *reason = strays_reason(overrides_list_strays(cluster, pool, &text));

    if (reason)
        conditions_add(conditions, "OverridesValid", false, reason, text.data);
    else if (pool->overrides.count)
        conditions_add(conditions, "OverridesValid", true, "OverridesValid",
                       "every override names a node or a GPU of the pool");
}

static json_t *pool_conditions(const struct cluster *cluster, const struct pool *pool,
                               const struct tally *tally, int64_t now_ms)
{
    auto_cleanup(conditions_done) struct conditions conditions = {0};
    auto_buffer struct buffer left_out = {0};

    if (tally->healthy)
        conditions_add(&conditions, "Ready", true, "Ready", "the pool has healthy GPUs");
    else if (tally->gpus)
        conditions_add(&conditions, "Ready", false, "NoHealthyGPUs",
                       "no GPU can take work; the status of each GPUNode says why");
    else
        conditions_add(&conditions, "Ready", false, "NoGPUs",
                       "no agent reports GPUs on a node that the pool can have; check the "
                       "nodeSelector, and that the driver and gpupool-agent run on the GPU nodes");

    if (tally_left_out(cluster, pool, &left_out))
        conditions_add(&conditions, "Complete", false, "NodesLeftOut", left_out.data);
    else
        conditions_add(&conditions, "Complete", true, "Complete",
                       "the pool has every GPU node that it selects");
    add_overrides(&conditions, cluster, pool);
    return conditions_to_json(&conditions, &pool->conditions, now_ms);
}

json_t *totals_of_pool(const struct cluster *cluster, const struct pool *pool, int64_t now_ms)
{
    struct tally tally = tally_pool(cluster, pool);
    struct backlog backlog = backlog_of_pool(cluster, pool, now_ms);

    /* clang-format off */
    return json_build("{sI s{sI sI sI sI sI} s{ss sI} s{ss sI} s{sI sI sI} s{so so sI} sI so}",
        "nodes", (json_int_t)tally.nodes,
        "gpus",
            "total", (json_int_t)tally.gpus,
            "healthy", (json_int_t)tally.healthy,
            "physical", (json_int_t)tally.physical,
            "virtual", (json_int_t)tally.virtual,
            "free", (json_int_t)tally.free,
        "capacity",
            "memory", quantity_from_mib(tally.capacity_mib).text,
            "compute", (json_int_t)tally.capacity_compute,
        "allocated",
            "memory", quantity_from_mib(tally.booked_mib).text,
            "compute", (json_int_t)tally.booked_compute,
        "claims",
            "bound", (json_int_t)tally.claims,
            "pending", (json_int_t)backlog.claims,
            "suspended", (json_int_t)backlog.suspended,
        "summary",
            "memory", memory_column(tally.booked_mib, tally.capacity_mib),
            "compute", count_column(tally.booked_compute, tally.capacity_compute),
            "pending", (json_int_t)(backlog.claims - backlog.suspended),
        "observedGeneration", (json_int_t)pool->meta.generation,
        "conditions", pool_conditions(cluster, pool, &tally, now_ms));
    /* clang-format on */
}

static bool guarantee_exceeds_max(const struct quota *quota)
{
    for (enum dimension dimension = 0; quota->guarantees && dimension < DIMENSION_COUNT;
         dimension++) {
        int64_t guaranteed = usage_get(&quota->guaranteed, dimension);

        if (guaranteed != QUOTA_UNLIMITED && guaranteed > usage_get(&quota->max, dimension))
            return true;
    }
    return false;
}

static json_t *quota_conditions(const struct cluster *cluster, const struct quota *quota,
                                const struct usage *used, int64_t now_ms)
{
    auto_cleanup(conditions_done) struct conditions conditions = {0};
    bool within = usage_within(used, &quota->max);

    if (quota->invalid)
        conditions_add(&conditions, "WithinMax", false, "InvalidSpec", quota->invalid);
    else if (within)
        conditions_add(&conditions, "WithinMax", true, "WithinMax", "use is within the maximum");
    else
        conditions_add(&conditions, "WithinMax", false, "AboveMax",
                       "use is above the maximum; nothing is evicted, and new claims wait");
    if (guarantee_exceeds_max(quota))
        conditions_add(&conditions, "GuaranteeUsable", false, "AboveMax",
                       "guaranteed is above max, so only max of it can be used");
    if (quota->pool && !pools_find(cluster, quota->pool))
        conditions_add(&conditions, "PoolFound", false, "PoolNotFound",
                       "no GPUPool has that name, so this quota bounds nothing");
    return conditions_to_json(&conditions, &quota->conditions, now_ms);
}

static json_t *guarantee_column(const struct quota *quota)
{
    const struct usage *guaranteed = &quota->guaranteed;
    auto_buffer struct buffer text = {0};

    if (quota->guarantees && guaranteed->memory_mib != QUOTA_UNLIMITED)
        buffer_printf(&text, "%s", quantity_rounded_from_mib(guaranteed->memory_mib).text);
    if (quota->guarantees && guaranteed->compute != QUOTA_UNLIMITED)
        buffer_printf(&text, "%s%" PRId64 "%%", text.length ? "," : "", guaranteed->compute);
    return json_text(text.length ? text.data : "-");
}

json_t *totals_of_quota(const struct cluster *cluster, const struct quota *quota, int64_t now_ms)
{
    const struct account *account = quota_account(cluster, quota);
    const struct usage *used = &account->used;
    struct usage borrowed = rank_borrowed(account);
    struct backlog backlog = backlog_of_quota(cluster, quota, now_ms);
    auto_free char *pool =
        xasprintf("%s%s", quota->pool ? quota->pool : "*",
                  quota->pool && !pools_find(cluster, quota->pool) ? " (not found)" : "");
    auto_buffer struct buffer models = {0};

    vec_foreach(model, &quota->models)
        buffer_printf(&models, "%s%s", models.length ? "," : "", *model);

    /* clang-format off */
    return json_build("{s{ss sI sI} s{ss sI} sI sI s{ss so so so so so sI} sI so}",
        "used",
            "memory", quantity_from_mib(used->memory_mib).text,
            "compute", (json_int_t)used->compute,
            "claims", (json_int_t)used->claims,
        "borrowed",
            "memory", quantity_from_mib(borrowed.memory_mib).text,
            "compute", (json_int_t)borrowed.compute,
        "pending", (json_int_t)backlog.claims,
        "suspended", (json_int_t)backlog.suspended,
        "summary",
            "pool", pool,
            "models", json_text(models.length ? models.data : "*"),
            "guaranteed", guarantee_column(quota),
            "memory", memory_column(used->memory_mib, quota->max.memory_mib),
            "compute", count_column(used->compute, quota->max.compute),
            "claims", count_column(used->claims, quota->max.claims),
            "pending", (json_int_t)(backlog.claims - backlog.suspended),
        "observedGeneration", (json_int_t)quota->meta.generation,
        "conditions", quota_conditions(cluster, quota, used, now_ms));
    /* clang-format on */
}
