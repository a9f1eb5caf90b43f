#include "controller/core/refund.h"

#include "controller/core/quota.h"
#include "lib/api/extremes.h"

static struct usage given_back(const struct quota *quota, const struct grant *old,
                               const struct grant *new)
{
    struct usage usage = quota_used_by(quota, old);

    if (new &&new->host == old->host)
        usage_add(&usage, quota_used_by(quota, new), -1);
    return (struct usage){.memory_mib = larger(usage.memory_mib, 0),
                          .compute = larger(usage.compute, 0),
                          .claims = larger(usage.claims, 0)};
}

void refund_defer(const struct grant *old, const struct grant *new)
{
    vec_foreach(account, &old->tenant->accounts) {
        struct usage usage = given_back(account->quota, old, new);

        if (usage_within(&usage, &(struct usage){0}))
            continue;
        *vec_add(&account->refunds) = (struct refund){old->host, old->host->revision, usage};
        changes_mark(&old->host->creditors, old->tenant->name);
    }
}

/* Returns whether the host owes it more. */
static bool pay_account(struct account *account, const struct host *host)
{
    bool owes = false;
    size_t kept = 0;

    vec_foreach(refund, &account->refunds) {
        if (refund->host == host && refund->revision <= host->committed)
            continue;
        owes |= refund->host == host;
        account->refunds.items[kept++] = *refund;
    }
    account->refunds.count = kept;
    return owes;
}

void refund_pay(struct cluster *cluster, struct host *host)
{
    const void *present;

    if (!map_count(&host->creditors))
        return;
    map_foreach(present, cursor, &host->creditors) {
        struct tenant *tenant = map_get(&cluster->tenants, cursor.key);
        bool owes = false;

        if (tenant)
            vec_foreach(account, &tenant->accounts)
                owes |= pay_account(account, host);
        if (!owes)
            map_remove(&host->creditors, cursor.key);
    }
    cluster->book_epoch++;
    changes_mark(&cluster->freed, host->name);
}

struct usage refund_owed(const struct account *account)
{
    struct usage sum = {0};

    vec_foreach(refund, &account->refunds)
        usage_add(&sum, refund->usage, 1);
    return sum;
}
