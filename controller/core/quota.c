#include "controller/core/quota.h"

#include <inttypes.h>

static bool covers(const struct quota *quota, const struct assignment *part,
                   const struct allocation *allocation)
{
    return (!quota->pool || text_equal(quota->pool, part->pool)) &&
           (!quota->models.count || gpu_model_matches(&quota->models, allocation->model));
}

static bool in_earlier_part(const struct assignments *parts, const struct assignment *part,
                            const char *uuid)
{
    for (const struct assignment *earlier = parts->items; earlier < part; earlier++)
        if (assignment_find(earlier, uuid))
            return true;
    return false;
}

struct usage quota_usage(const struct quota *quota, const struct assignments *parts)
{
    struct usage usage = {0};

    vec_foreach(part, parts) {
        bool counted = false;

        vec_foreach(allocation, &part->allocations) {
            if (!covers(quota, part, allocation))
                continue;
            counted = true;
            if (in_earlier_part(parts, part, allocation->gpu))
                continue;
            struct booking booking = ledger_booking(parts, allocation->gpu);
            usage.memory_mib += booking.memory_mib;
            usage.compute += booking.compute;
        }
        usage.claims += counted;
    }
    return usage;
}

static void add_usage(struct usage *sum, const struct quota *quota, const struct assignments *parts,
                      int sign)
{
    struct usage usage = quota_usage(quota, parts);

    sum->memory_mib += sign * usage.memory_mib;
    sum->compute += sign * usage.compute;
    sum->claims += sign * usage.claims;
}

void quota_charge(struct cluster *cluster, const struct assignments *parts, int sign)
{
    const struct pointers *accounts = multimap_get(&cluster->accounts, parts->items->namespace);

    vec_foreach(item, accounts) {
        struct account *account = *item;
        add_usage(&account->used, account->quota, parts, sign);
    }
}

struct account *quota_account(const struct cluster *cluster, const struct quota *quota)
{
    const struct pointers *accounts = multimap_get(&cluster->accounts, quota->meta.namespace);

    vec_foreach(account, accounts)
        if (((struct account *)*account)->quota == quota)
            return *account;
    return NULL;
}

struct usage quota_recount(const struct cluster *cluster, const struct quota *quota)
{
    struct usage used = {0};
    const struct host *host;

    map_foreach(host, cursor, &cluster->hosts) {
        vec_foreach(item, &host->grants) {
            const struct grant *grant = *item;
            if (text_equal(grant->parts.items->namespace, quota->meta.namespace))
                add_usage(&used, quota, &grant->parts, 1);
        }
    }
    return used;
}

int64_t usage_get(const struct usage *usage, enum dimension dimension)
{
    if (dimension == DIMENSION_MEMORY)
        return usage->memory_mib;
    return dimension == DIMENSION_COMPUTE ? usage->compute : usage->claims;
}

static bool account_admits(const struct account *account, const struct assignments *parts,
                           const struct grant *replaced, bool alone, struct excess *ret)
{
    const struct quota *quota = account->quota;
    struct usage wanted = quota_usage(quota, parts);
    struct usage had = replaced ? quota_usage(quota, &replaced->parts) : (struct usage){0};

    for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++) {
        int64_t want = usage_get(&wanted, dimension), have = usage_get(&had, dimension);
        int64_t others = alone ? 0 : usage_get(&account->used, dimension) - have;

        if (want > have && others + want > usage_get(&quota->max, dimension)) {
            *ret = (struct excess){quota, dimension, others, want};
            return false;
        }
    }
    return true;
}

bool quota_admits(const struct cluster *cluster, const struct assignments *parts,
                  const struct grant *replaced, bool alone, struct excess *ret)
{
    const struct pointers *accounts = multimap_get(&cluster->accounts, parts->items->namespace);

    vec_foreach(account, accounts)
        if (!account_admits(*account, parts, replaced, alone, ret))
            return false;
    return true;
}

static void print_amount(struct buffer *text, enum dimension dimension, int64_t amount)
{
    static const char *const units[] = {" MiB", "%", ""};

    buffer_printf(text, "%" PRId64 "%s", amount, units[dimension]);
}

void excess_describe(const struct excess *excess, struct buffer *text)
{
    static const char *const names[] = {"memory", "compute", "claims"};
    enum dimension dimension = excess->dimension;

    buffer_printf(text, "GPUQuota %s has max.%s ", excess->quota->meta.name, names[dimension]);
    print_amount(text, dimension, usage_get(&excess->quota->max, dimension));
    if (excess->used) {
        buffer_printf(text, " with ");
        print_amount(text, dimension, excess->used);
        buffer_printf(text, " in use");
    }
    buffer_printf(text, ", and this counts for ");
    print_amount(text, dimension, excess->wanted);
}
