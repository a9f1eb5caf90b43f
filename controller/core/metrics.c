#include "controller/core/metrics.h"

#include <inttypes.h>

#include "controller/core/backlog.h"
#include "controller/core/meter.h"
#include "controller/core/tally.h"
#include "lib/base/exposition.h"

#define BYTES_PER_MIB 1048576.0

/* All that is shown of one pool. */
struct reading {
    const char *pool;
    struct backlog backlog;
    struct tally tally;
    const struct meter *meter;
    int64_t now_ms;
};

struct family {
    const char *name, *type, *help;
    void (*write)(const char *name, const struct reading *reading, struct buffer *text);
    bool of_queue; /* so it also shows the claims that no pool would serve, as pool="" */
};

static const char *const causes[CAUSE_COUNT] = {
    [CAUSE_CAPACITY] = "capacity", [CAUSE_QUOTA] = "quota", [CAUSE_OTHER] = "other"};

static void write_length(const char *name, const struct reading *reading, struct buffer *text)
{
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        exposition_sample(text, name, LABELS("pool", reading->pool, "reason", reason_name(reason)),
                          (double)reading->backlog.by_reason[reason]);
}

static void write_oldest(const char *name, const struct reading *reading, struct buffer *text)
{
    int64_t waited_ms = reading->now_ms - (reading->backlog.oldest_ms ?: reading->now_ms);

    exposition_sample(text, name, LABELS("pool", reading->pool), (double)waited_ms / 1000);
}

static void write_waits(const char *name, const struct reading *reading, struct buffer *text)
{
    auto_free char *bucket = xasprintf("%s_bucket", name);
    auto_free char *sum = xasprintf("%s_sum", name);
    auto_free char *count = xasprintf("%s_count", name);
    const struct meter *meter = reading->meter;
    const char *pool = reading->pool;

    for (size_t i = 0; i < METER_BUCKETS; i++) {
        auto_free char *bound = xasprintf("%" PRId64, meter_bounds_s[i]);

        exposition_sample(text, bucket, LABELS("pool", pool, "le", bound),
                          (double)meter->within[i]);
    }
    exposition_sample(text, bucket, LABELS("pool", pool, "le", "+Inf"), (double)meter->bound);
    exposition_sample(text, sum, LABELS("pool", pool), (double)meter->waited_ms / 1000);
    exposition_sample(text, count, LABELS("pool", pool), (double)meter->bound);
}

static void write_preemptions(const char *name, const struct reading *reading, struct buffer *text)
{
    exposition_sample(text, name, LABELS("pool", reading->pool, "action", "evict"),
                      (double)reading->meter->evicted);
    exposition_sample(text, name, LABELS("pool", reading->pool, "action", "suspend"),
                      (double)reading->meter->suspended);
}

static void write_unmet_gpus(const char *name, const struct reading *reading, struct buffer *text)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        exposition_sample(text, name, LABELS("pool", reading->pool, "cause", causes[cause]),
                          (double)reading->backlog.unmet[cause].gpus);
}

static void write_unmet_memory(const char *name, const struct reading *reading, struct buffer *text)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        exposition_sample(text, name, LABELS("pool", reading->pool, "cause", causes[cause]),
                          (double)reading->backlog.unmet[cause].memory_mib * BYTES_PER_MIB);
}

static void write_unmet_compute(const char *name, const struct reading *reading,
                                struct buffer *text)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        exposition_sample(text, name, LABELS("pool", reading->pool, "cause", causes[cause]),
                          (double)reading->backlog.unmet[cause].compute / 100);
}

static void write_ready(const char *name, const struct reading *reading, struct buffer *text)
{
    exposition_sample(text, name, LABELS("pool", reading->pool), reading->tally.healthy > 0);
}

static void write_capacity(const char *name, const struct reading *reading, struct buffer *text)
{
    exposition_sample(text, name, LABELS("pool", reading->pool),
                      (double)reading->tally.capacity_mib * BYTES_PER_MIB);
}

static void write_booked(const char *name, const struct reading *reading, struct buffer *text)
{
    exposition_sample(text, name, LABELS("pool", reading->pool),
                      (double)reading->tally.booked_mib * BYTES_PER_MIB);
}

static const struct family pool_families[] = {
    {"gpupool_queue_length", "gauge", "Claims that wait and could use the pool.", write_length,
     true},
    {"gpupool_queue_oldest_wait_seconds", "gauge", "The longest wait that has not ended.",
     write_oldest, true},
    {"gpupool_queue_wait_seconds", "histogram", "How long claims waited until they were bound.",
     write_waits, false},
    {"gpupool_preemptions_total", "counter", "Claims that were chosen as victims.",
     write_preemptions, false},
    {"gpupool_pool_unmet_gpus", "gauge", "GPUs, whole or in part, that waiting claims ask for.",
     write_unmet_gpus, true},
    {"gpupool_pool_unmet_memory_bytes", "gauge", "The memory limits of waiting claims.",
     write_unmet_memory, true},
    {"gpupool_pool_unmet_compute_ratio", "gauge",
     "The compute requests of waiting claims, where a whole card is 1.", write_unmet_compute, true},
    {"gpupool_pool_ready", "gauge", "1 if the pool has a healthy GPU.", write_ready, false},
    {"gpupool_pool_memory_capacity_bytes", "gauge", "What memory limits may add up to.",
     write_capacity, false},
    {"gpupool_pool_memory_booked_bytes", "gauge", "The memory limits of bound claims.",
     write_booked, false},
};

static void write_pools(const struct cluster *cluster, int64_t now_ms, struct buffer *text)
{
    struct reading homeless = {"", backlog_of_pool(cluster, NULL, now_ms), .now_ms = now_ms};
    struct VEC(struct reading) readings = {0};

    vec_foreach(item, &cluster->pools) {
        const struct pool *pool = *item;

        *vec_add(&readings) =
            (struct reading){pool->meta.name, backlog_of_pool(cluster, pool, now_ms),
                             tally_pool(cluster, pool), meter_of(cluster, pool), now_ms};
    }
    for (size_t i = 0; i < ARRAY_SIZE(pool_families); i++) {
        const struct family *family = &pool_families[i];

        exposition_family(text, family->name, family->type, family->help);
        vec_foreach(reading, &readings)
            family->write(family->name, reading, text);
        if (family->of_queue && homeless.backlog.claims)
            family->write(family->name, &homeless, text);
    }
    vec_done(&readings);
}

static void write_quotas(const struct cluster *cluster, const char *name, const char *help,
                         bool of_max, struct buffer *text)
{
    const struct tenant *tenant;

    exposition_family(text, name, "gauge", help);
    map_foreach(tenant, cursor, &cluster->tenants) {
        vec_foreach(account, &tenant->accounts) {
            const struct quota *quota = account->quota;
            int64_t mib = of_max ? quota->max.memory_mib : account->used.memory_mib;

            if (mib != QUOTA_UNLIMITED)
                exposition_sample(text, name,
                                  LABELS("namespace", tenant->name, "quota", quota->meta.name),
                                  (double)mib * BYTES_PER_MIB);
        }
    }
}

static void write_nodes(const struct cluster *cluster, struct buffer *text)
{
    static const char name[] = "gpupool_node_agent_ready";
    const struct host *host;

    exposition_family(text, name, "gauge",
                      "1 if the agent of a node with GPUs runs, and reports that it is Ready.");
    map_foreach(host, cursor, &cluster->hosts)
        if (host->cards.count)
            exposition_sample(text, name, LABELS("node", host->name), host_is_ready(host));
}

void metrics_write(const struct cluster *cluster, int64_t now_ms, struct buffer *text)
{
    write_pools(cluster, now_ms, text);
    write_quotas(cluster, "gpupool_quota_memory_used_bytes",
                 "The memory limits that count against the quota.", false, text);
    write_quotas(cluster, "gpupool_quota_memory_max_bytes", "The quota's max, if it has one.", true,
                 text);
    write_nodes(cluster, text);
}
