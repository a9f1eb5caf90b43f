#include "controller/core/mix.h"

#include "controller/core/cluster.h"
#include "lib/api/extremes.h"

#define PPM_PER_PERCENT (SHARE_WHOLE_PPM / 100)

/* Claims by their cores, and by their size as `struct worth` has it. */
struct census {
    struct worth by_cores[MIX_MAX_CORES + 1];
};

struct supply supply_of(const struct resources *resources)
{
    return (struct supply){resources_get(resources, "cpu"), resources_get(resources, "memory")};
}

size_t mix_kind_of(struct mix *mix, const struct host *host, const struct gpu *gpu)
{
    struct terms terms = terms_of(host->pool, gpu);

    vec_foreach(kind, &mix->kinds)
        if (kind->usable_mib == gpu_usable_mib(gpu) && kind->terms.can_spill == terms.can_spill &&
            text_equal(kind->model, gpu->model) && text_equal(kind->pool, host->pool->meta.name))
            return (size_t)(kind - mix->kinds.items);

    struct card_kind *kind = vec_add(&mix->kinds);
    kind->pool = xstrdup(host->pool->meta.name);
    kind->model = xstrdup(gpu->model);
    kind->usable_mib = gpu_usable_mib(gpu);
    kind->compute_percent = host_compute_percent(host);
    kind->terms = terms;
    return mix->kinds.count - 1;
}

struct want kind_want(const struct card_kind *kind, const struct claim_spec *spec)
{
    struct portion portion = terms_resolve(&kind->terms, spec, kind->usable_mib);
    int64_t limits_mib = sold_mib(kind->usable_mib, kind->terms.memory_percent);
    int64_t firm_mib = portion_firm_mib(&portion);

    if ((spec->pool && !text_equal(spec->pool, kind->pool)) || kind->usable_mib <= 0 ||
        firm_mib > kind->usable_mib || portion.memory_limit_mib > limits_mib ||
        (portion.spills && !kind->terms.can_spill) ||
        !gpu_model_is_selected(&spec->selector, kind->model))
        return (struct want){0};
    if (claim_spec_mode(spec) == MODE_PHYSICAL)
        return (struct want){true, true, .memory_ppm = SHARE_WHOLE_PPM,
                             .compute_ppm = SHARE_WHOLE_PPM};
    return (struct want){
        .suits = true,
        .memory_mib = portion.memory_limit_mib,
        .firm_mib = firm_mib,
        .compute = portion.compute_request,
        .memory_ppm = (int32_t)larger(portion.memory_limit_mib * SHARE_WHOLE_PPM / limits_mib,
                                      firm_mib * SHARE_WHOLE_PPM / kind->usable_mib),
        .compute_ppm = (int32_t)(portion.compute_request * SHARE_WHOLE_PPM / kind->compute_percent),
    };
}

static void count_claim(struct census *census, const struct card_kind *kind,
                        const struct claim_spec *spec, int64_t cores)
{
    struct want want = kind_want(kind, spec);
    int32_t ppm = want.memory_ppm > want.compute_ppm ? want.memory_ppm : want.compute_ppm;

    if (!want.suits)
        return;
    if (claim_spec_count(spec) > 1)
        census->by_cores[cores].of_empty[claim_spec_count(spec)]++;
    else
        census->by_cores[cores].of_card[(ppm + PPM_PER_PERCENT - 1) / PPM_PER_PERCENT]++;
}

static void add_counts(struct worth *sum, const struct worth *counts)
{
    for (size_t i = 0; i < ARRAY_SIZE(sum->of_card); i++)
        sum->of_card[i] += counts->of_card[i];
    for (size_t i = 0; i < ARRAY_SIZE(sum->of_empty); i++)
        sum->of_empty[i] += counts->of_empty[i];
}

static void appraise(struct worth *worth, const struct worth *counts, int64_t claims)
{
    int64_t taken = 0;

    for (int64_t percent = 1; percent <= 100; percent++) {
        taken += counts->of_card[percent] * percent;
        worth->of_card[percent] = (int32_t)(taken * WORTH_PER_PERCENT / claims);
    }
    for (int64_t count = 2; count <= CLAIM_MAX_COUNT; count++) {
        int64_t of_one_card = INT64_C(100) * WORTH_PER_PERCENT * counts->of_empty[count] / claims;

        for (int64_t empty = count; of_one_card && empty <= CLAIM_MAX_COUNT; empty++)
            worth->of_empty[empty] += (int32_t)(of_one_card * (empty - empty % count));
    }
}

static void learn_kind(struct card_kind *kind, const struct census *census, int64_t claims)
{
    static const struct worth none;
    struct worth counts = {0}; /* of the claims that need no more cores */

    for (size_t cores = 0; cores <= MIX_MAX_CORES; cores++) {
        if (cores > 0 && memcmp(&census->by_cores[cores], &none, sizeof none) == 0) {
            kind->worth[cores] = kind->worth[cores - 1];
            continue;
        }
        add_counts(&counts, &census->by_cores[cores]);
        appraise(&kind->worth[cores], &counts, claims);
    }
}

static void learn_sizes(struct mix *mix, const struct cluster *cluster)
{
    auto_free struct census *censuses = xcalloc(mix->kinds.count, sizeof *censuses);
    const struct claim *claim;
    int64_t claims = 0;

    map_foreach(claim, cursor, &cluster->claims) {
        if (claim->invalid)
            continue;
        const struct pod *pod = cluster_owner_of(cluster, claim);
        int64_t cores = pod ? (supply_of(&pod->requests).millicores + 999) / 1000 : 0;

        claims++;
        for (size_t i = 0; i < mix->kinds.count; i++)
            count_claim(&censuses[i], &mix->kinds.items[i], &claim->spec,
                        cores < MIX_MAX_CORES ? cores : MIX_MAX_CORES);
    }
    for (size_t i = 0; claims && i < mix->kinds.count; i++)
        learn_kind(&mix->kinds.items[i], &censuses[i], claims);
}

static double booked_percent(const struct host *host)
{
    double percent = 0;

    vec_foreach(card, &host->cards) {
        int64_t usable_mib = gpu_usable_mib(card->gpu);
        int64_t taken_mib = larger(card->booked.firm_mib,
                                   card->booked.memory_mib * 100 / host_memory_percent(host));
        double memory = usable_mib > 0 ? (double)taken_mib / (double)usable_mib : 0;
        double compute = (double)card->booked.compute / (double)host_compute_percent(host);

        percent += 100 * (memory > compute ? memory : compute);
    }
    return percent;
}

/* Pods without a GPU count, since more of them will come. A DaemonSet's pods are there already. */
static void learn_ratios(struct mix *mix, const struct cluster *cluster)
{
    double percent = 0, millicores = 0, bytes = 0;
    const struct host *host;

    map_foreach(host, cursor, &cluster->hosts) {
        if (!host->pool)
            continue;
        percent += booked_percent(host);
        vec_foreach(item, &host->pods) {
            const struct pod *pod = *item;
            struct supply asked = pod->daemon ? (struct supply){0} : supply_of(&pod->requests);

            millicores += (double)asked.millicores;
            bytes += (double)asked.bytes;
        }
    }
    mix->percent_per_millicore = millicores > 0 ? percent / millicores : 0;
    mix->percent_per_byte = bytes > 0 ? percent / bytes : 0;
}

void mix_learn(struct mix *mix, const struct cluster *cluster)
{
    learn_sizes(mix, cluster);
    learn_ratios(mix, cluster);
}

void mix_done(struct mix *mix)
{
    vec_foreach(kind, &mix->kinds) {
        free(kind->pool);
        free(kind->model);
    }
    vec_done(&mix->kinds);
}

static double fed_by(double fed, int64_t amount, double percent_per_unit)
{
    double percent = amount > 0 ? (double)amount * percent_per_unit : 0;

    return percent_per_unit > 0 && percent < fed ? percent : fed;
}

double mix_starved(const struct mix *mix, int64_t free_percent, struct supply left)
{
    double fed = fed_by((double)free_percent, left.millicores, mix->percent_per_millicore);

    return (double)free_percent - fed_by(fed, left.bytes, mix->percent_per_byte);
}
