#include "controller/core/notes.h"

#include <inttypes.h>

#include "controller/core/grant.h"
#include "controller/core/ouster.h"
#include "controller/core/queue.h"
#include "controller/core/server.h"

static bool is_wanted_whole(const struct cluster *cluster, const struct host *host,
                            const struct card *card)
{
    vec_foreach(holder, &cluster->holding)
        vec_foreach(plan, &((const struct waiter *)*holder)->hold)
            if (plan->host == host && ledger_plan(&plan->parts, card->gpu->uuid).physical)
                return true;
    return card->planned.physical > 0;
}

static const char *comma(const struct buffer *text)
{
    return text->length ? ", " : "";
}

static char *note_on_card(const struct cluster *cluster, const struct host *host,
                          const struct card *card)
{
    const struct setting *setting = &card->setting;
    bool empty = !card->booked.physical && !card->booked.virtual;
    struct buffer text = {0};

    if (card->gpu->problem)
        buffer_printf(&text, card->gpu->lost ? "lost" : "unhealthy");
    if (setting->state == CARD_CORDONED)
        buffer_printf(&text, "%scordoned", comma(&text));
    if (setting->state == CARD_DRAINING)
        buffer_printf(&text, "%s%s", comma(&text), empty ? "drained" : "draining");

    if (setting->step != SWITCH_NONE)
        buffer_printf(&text, "%sto %s (%s)", comma(&text), gpu_mode_name(setting->kept_for),
                      switch_step_name(setting->step));
    else if (card->booked.virtual && is_wanted_whole(cluster, host, card))
        buffer_printf(&text, "%sto Physical (on demand)", comma(&text));
    else if (setting->kept_for != MODE_UNSET)
        buffer_printf(&text, "%s%s only", comma(&text), gpu_mode_name(setting->kept_for));
    return buffer_take(&text);
}

/* Names every card from `first` on that has its note, and blanks theirs. */
static void add_group(const struct host *host, struct strings *notes, size_t first,
                      struct buffer *text)
{
    buffer_printf(text, "%s%" PRId64, text->length ? "; " : "",
                  host->cards.items[first].gpu->index);
    for (size_t i = first + 1; i < notes->count; i++) {
        if (text_equal(notes->items[i], notes->items[first])) {
            buffer_printf(text, ",%" PRId64, host->cards.items[i].gpu->index);
            *notes->items[i] = '\0';
        }
    }
    buffer_printf(text, ": %s", notes->items[first]);
}

void notes_on_host(const struct cluster *cluster, const struct host *host, struct buffer *text)
{
    auto_strings struct strings notes = {0};

    if (host->agent_is_down)
        buffer_printf(text, "the agent is down");
    else if (host->cards.count == 0)
        buffer_printf(text, "no cards: only remote clients can run here");
    vec_foreach(card, &host->cards)
        *vec_add(&notes) = note_on_card(cluster, host, card);
    for (size_t i = 0; i < notes.count; i++)
        if (!text_empty(notes.items[i]))
            add_group(host, &notes, i, text);
}

/* Returns whether any of them is lost. */
static bool list_sick_cards(const struct host *host, const struct assignment *part,
                            struct buffer *text)
{
    bool lost = false;

    vec_foreach(allocation, &part->allocations) {
        const struct card *card = host_card(host, allocation->gpu);
        bool is_lost = card_settings_get(&host->settings, allocation->gpu).lost_ms != 0;

        if (is_lost || (card && card->gpu->problem))
            buffer_printf(text, "%s%s on node %s is %s: %s", text->length ? "; " : "",
                          allocation->gpu, host->name, is_lost ? "lost" : "unhealthy",
                          card ? card->gpu->problem : "the agent no longer lists it");
        lost |= is_lost;
    }
    return lost;
}

static void add_health(const struct grant *grant, const struct claim *claim,
                       struct conditions *conditions)
{
    auto_legs struct legs legs = legs_held(grant);
    auto_buffer struct buffer text = {0};
    bool lost = false;

    vec_foreach(leg, &legs)
        lost |= list_sick_cards((*leg)->host, grant_part(*leg, claim->meta.uid), &text);
    if (text.length)
        conditions_add(conditions, "Healthy", false, lost ? "GPULost" : "GPUUnhealthy", text.data);
    else if (conditions_find(&claim->conditions, "Healthy"))
        conditions_add(conditions, "Healthy", true, "GPUHealthy", "its GPUs are healthy");
}

static bool holds_back(const struct budget *budget, const struct grant *grant)
{
    vec_foreach(holder, &grant->parts.items->holders) {
        const struct pod *pod =
            cluster_pod(grant->cluster, grant->tenant->name, holder->pod, holder->pod_uid);

        if (pod && !pod->meta.deleting && selector_matches(&budget->pods, &pod->labels))
            return budget->allowed <= 0;
    }
    return false;
}

static void add_unsettled(const struct grant *grant, const struct ouster *ouster,
                          struct conditions *conditions)
{
    auto_buffer struct buffer text = {0};
    const struct budget *holding = NULL;

    buffer_printf(&text, "%s, so its pods are evicted as their disruption budgets allow%s",
                  ouster->text, ouster->deadline_ms ? ", until the pool's preemptionTimeout" : "");
    /* The oldest, since their order changes with every update. */
    vec_foreach(item, &grant->tenant->budgets) {
        const struct budget *budget = *item;

        if (holds_back(budget, grant) &&
            (!holding || meta_compare_age(&budget->meta, &holding->meta) < 0))
            holding = budget;
    }
    if (holding)
        buffer_printf(&text, "; PodDisruptionBudget %s allows none now", holding->meta.name);
    conditions_add(conditions, "Settled", false, ouster->reason, text.data);
}

void notes_on_claim(const struct grant *grant, const struct claim *claim,
                    struct conditions *conditions)
{
    struct ouster ouster = ouster_of(grant);

    add_health(grant, claim, conditions);
    if (ouster.cause != OUSTER_NONE)
        add_unsettled(grant, &ouster, conditions);
    else if (conditions_find(&claim->conditions, "Settled"))
        conditions_add(conditions, "Settled", true, "Settled", "it may stay on its GPUs");
    servers_add_condition(grant, claim, conditions);
}
