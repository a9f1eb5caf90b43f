#include "controller/core/quota.h"

#include <inttypes.h>

#include "controller/core/grant.h"
#include "controller/core/plan.h"
#include "controller/core/refund.h"

static bool covers(const struct quota *quota, const struct assignment *part,
                   const struct allocation *allocation)
{
    if (!quota)
        return true;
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

/* A remote claim is counted by its lead, which a quota of some models may not cover. */
static bool counts_as_claim(const struct quota *quota, const struct assignment *part)
{
    return part->state != ASSIGNMENT_SUSPENDED &&
           (!part->leg.first || (part->leg.mixed && quota && quota->models.count));
}

static struct usage count(const struct quota *quota, const struct assignments *parts, bool planned)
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
            struct booking booking =
                (planned ? ledger_plan : ledger_booking)(parts, allocation->gpu);
            usage.memory_mib += booking.memory_mib;
            usage.compute += booking.compute;
        }
        usage.claims += counted && counts_as_claim(quota, part);
    }
    return usage;
}

struct usage quota_usage(const struct quota *quota, const struct assignments *parts)
{
    return count(quota, parts, true);
}

struct usage quota_used_by(const struct quota *quota, const struct grant *grant)
{
    return !grant || grant_is_reserved(grant) ? (struct usage){0}
                                              : count(quota, &grant->parts, false);
}

static struct usage planned_by(const struct quota *quota, const struct grant *grant)
{
    return !grant || grant->leaving ? (struct usage){0} : count(quota, &grant->parts, true);
}

void usage_add(struct usage *sum, struct usage other, int sign)
{
    sum->memory_mib += sign * other.memory_mib;
    sum->compute += sign * other.compute;
    sum->claims += sign * other.claims;
}

bool usage_within(const struct usage *usage, const struct usage *bound)
{
    return usage->memory_mib <= bound->memory_mib && usage->compute <= bound->compute &&
           usage->claims <= bound->claims;
}

static void charge(struct account *account, const struct grant *grant, int sign)
{
    usage_add(&account->used, quota_used_by(account->quota, grant), sign);
    usage_add(&account->planned, planned_by(account->quota, grant), sign);
}

void quota_charge(const struct grant *grant, int sign)
{
    usage_add(&grant->tenant->planned, planned_by(NULL, grant), sign);
    vec_foreach(account, &grant->tenant->accounts)
        charge(account, grant, sign);
}

struct account *quota_account(const struct cluster *cluster, const struct quota *quota)
{
    const struct tenant *tenant = map_get(&cluster->tenants, quota->meta.namespace);

    vec_foreach(account, &tenant->accounts)
        if (account->quota == quota)
            return account;
    return NULL;
}

void quota_recount(const struct tenant *tenant, struct account *account)
{
    *account = (struct account){.quota = account->quota, .refunds = account->refunds};
    vec_foreach(grant, &tenant->grants)
        charge(account, *grant, 1);
}

int64_t usage_get(const struct usage *usage, enum dimension dimension)
{
    if (dimension == DIMENSION_MEMORY)
        return usage->memory_mib;
    return dimension == DIMENSION_COMPUTE ? usage->compute : usage->claims;
}

/* What some parts count for under one quota, and what the grants that they replace do. */
struct exchange {
    struct usage wanted, had, planned;
};

static struct exchange exchange_plus(struct exchange sum, const struct quota *quota,
                                     const struct assignments *parts, const struct grant *replaced)
{
    usage_add(&sum.wanted, quota_usage(quota, parts), 1);
    usage_add(&sum.had, quota_used_by(quota, replaced), 1);
    usage_add(&sum.planned, planned_by(quota, replaced), 1);
    return sum;
}

static bool account_bears(const struct account *account, struct exchange exchange, enum view view,
                          bool alone, struct excess *ret)
{
    const struct quota *quota = account->quota;
    struct usage wanted = exchange.wanted, had = exchange.had;
    struct usage used = account->used, planned = account->planned;

    usage_add(&used, refund_owed(account), 1);
    usage_add(&used, had, -1);
    usage_add(&planned, exchange.planned, -1);
    for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++) {
        int64_t want = usage_get(&wanted, dimension), others = usage_get(&planned, dimension);

        if (view == VIEW_NOW && usage_get(&used, dimension) > others)
            others = usage_get(&used, dimension);
        if (alone)
            others = 0;
        if (want > usage_get(&had, dimension) &&
            others + want > usage_get(&quota->max, dimension)) {
            *ret = (struct excess){quota, dimension, others, want,
                                   others > usage_get(&used, dimension)};
            return false;
        }
    }
    return true;
}

static bool account_admits(const struct account *account, const struct assignments *parts,
                           const struct grant *replaced, enum view view, bool alone,
                           struct excess *ret)
{
    struct exchange exchange = exchange_plus((struct exchange){0}, account->quota, parts, replaced);

    return account_bears(account, exchange, view, alone, ret);
}

bool quota_admits_together(const struct plans *plans, bool alone, struct excess *ret)
{
    vec_foreach(account, &plans->items->replaces->tenant->accounts) {
        struct exchange exchange = {0};

        vec_foreach(plan, plans)
            exchange = exchange_plus(exchange, account->quota, &plan->parts, plan->replaces);
        if (!account_bears(account, exchange, VIEW_NOW, alone, ret))
            return false;
    }
    return true;
}

bool quota_admits(const struct cluster *cluster, const struct assignments *parts,
                  const struct grant *replaced, enum view view, bool alone, struct excess *ret)
{
    const struct tenant *tenant = map_get(&cluster->tenants, parts->items->namespace);

    if (tenant)
        vec_foreach(account, &tenant->accounts)
            if (!account_admits(account, parts, replaced, view, alone, ret))
                return false;
    return true;
}

bool quota_bears(const struct grant *grant, const struct grant *replaced, struct excess *ret)
{
    vec_foreach(account, &grant->tenant->accounts) {
        struct account without = *account;

        charge(&without, grant, -1);
        if (replaced)
            charge(&without, replaced, 1);
        if (!account_admits(&without, &grant->parts, replaced, VIEW_PLANNED, false, ret))
            return false;
    }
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
        buffer_printf(text, " in use%s", excess->some_is_held ? " or held" : "");
    }
    buffer_printf(text, ", and this counts for ");
    print_amount(text, dimension, excess->wanted);
}
