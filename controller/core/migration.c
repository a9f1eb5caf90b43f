#include "controller/core/migration.h"

#include <inttypes.h>

#include "controller/core/books.h"
#include "controller/core/cardfit.h"
#include "controller/core/notices.h"
#include "controller/core/overrides.h"

static bool carries_other_than(const struct card *card, enum gpu_mode mode)
{
    return (mode == MODE_PHYSICAL && card->booked.virtual) ||
           (mode == MODE_VIRTUAL && card->booked.physical);
}

/* An agent that cannot read the card cannot know that it is empty. */
static bool is_confirmed(const struct host *host, const struct card *card)
{
    const struct inventory *inventory = &host->gpunode->inventory;
    int64_t generation = card->setting.emptied_generation;

    return generation && host->generation >= generation &&
           inventory->observed_generation >= generation &&
           !strings_contain(&inventory->occupied, card->gpu->uuid) &&
           card_closure(host, card) != VERDICT_UNHEALTHY;
}

static struct setting next_setting(const struct host *host, const struct card *card, int64_t now_ms)
{
    const struct setting *present = &card->setting;
    struct setting next = overrides_order(host, card->gpu);

    if (card->gpu->lost)
        next.lost_ms = present->lost_ms ? present->lost_ms : now_ms;
    if (carries_other_than(card, next.kept_for)) {
        next.step = SWITCH_EMPTYING;
    } else if (present->step != SWITCH_NONE && present->kept_for == next.kept_for &&
               !is_confirmed(host, card)) {
        next.step = SWITCH_CONFIRMING;
        next.emptied_generation = present->emptied_generation;
    }
    return next;
}

/* An agent goes on listing a vanished card only if it has seen a claim on it, so one that was
 * granted in the same moment is missing from the list. */
static void add_unlisted(struct card_settings *settings, const struct host *host,
                         const struct assignment *part, int64_t now_ms)
{
    vec_foreach(allocation, &part->allocations) {
        if (host_card(host, allocation->gpu) ||
            card_settings_get(settings, allocation->gpu).lost_ms)
            continue;
        int64_t lost_ms = card_settings_get(&host->settings, allocation->gpu).lost_ms;
        card_settings_add(settings, allocation->gpu,
                          (struct setting){CARD_ACTIVE, .lost_ms = lost_ms ? lost_ms : now_ms});
    }
}

/* The ledger remembers a loss, so a new leader does not tell it again. */
static void tell_losses(struct cluster *cluster, const struct host *host,
                        const struct card_settings *next)
{
    vec_foreach(entry, next) {
        const struct card *card = host_card(host, entry->uuid);

        if (!entry->setting.lost_ms || card_settings_get(&host->settings, entry->uuid).lost_ms)
            continue;
        if (card)
            cluster_warn_host(cluster, host, "GPULost", "GPU %" PRId64 " (%s) is lost: %s",
                              card->gpu->index, entry->uuid, card->gpu->problem);
        else
            cluster_warn_host(cluster, host, "GPULost", "%s is lost: the agent no longer lists it",
                              entry->uuid);
    }
}

void migration_review(struct cluster *cluster, struct host *host, int64_t now_ms)
{
    auto_cleanup(card_settings_done) struct card_settings next = {0};

    vec_foreach(card, &host->cards)
        card_settings_add(&next, card->gpu->uuid, next_setting(host, card, now_ms));
    if (host->cards.count && !inventory_problem(&host->gpunode->inventory))
        vec_foreach(grant, &host->grants)
            vec_foreach(part, &((const struct grant *)*grant)->parts)
                add_unlisted(&next, host, part, now_ms);
    tell_losses(cluster, host, &next);
    books_set_settings(cluster, host, &next);
}
