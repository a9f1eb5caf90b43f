#include "agent/health.h"

#include <inttypes.h>
#include <sys/param.h>

/* A lost card's claims are moved, so one that is absent for no stated reason gets time to answer.
 */
#define ABSENCE_MS 10000

/* A card that fails only under work passes every recheck. So the wait doubles, up to a limit, when
 * it falls ill again within a few waits of its return. */
#define RELAPSE_WAITS 4
#define MAX_WAITS 32

#define WAS_LOST "it was lost"

struct history *health_history(struct health *health, const char *uuid)
{
    struct history *history = map_get(&health->histories, uuid);

    if (!history) {
        history = xnew(struct history);
        map_put(&health->histories, uuid, history);
    }
    return history;
}

static void fall_ill(struct health *health, struct history *history, const char *fault,
                     int64_t now_ms)
{
    if (history->fault)
        return;
    bool relapse = now_ms - history->until_ms < RELAPSE_WAITS * history->wait_ms;

    history->wait_ms =
        relapse ? MIN(2 * history->wait_ms, MAX_WAITS * health->recheck_ms) : health->recheck_ms;
    history->fault = xstrdup(fault);
    health->unsaved = true;
}

static void start_wait(struct health *health, struct history *history, int64_t now_ms)
{
    history->until_ms = now_ms + history->wait_ms;
    health->unsaved = true;
}

static void note_event(struct health *health, struct history *history, const char *fault,
                       int64_t now_ms)
{
    fall_ill(health, history, fault, now_ms);
    start_wait(health, history, now_ms);
}

/* `fault` is what to call the card's problem once it is over, or NULL if it shows none. */
static void note_state(struct health *health, struct history *history, const char *fault,
                       int64_t now_ms)
{
    if (history->ongoing == (fault != NULL))
        return;
    history->ongoing = fault != NULL;
    if (fault)
        fall_ill(health, history, fault, now_ms);
    start_wait(health, history, now_ms);
}

/* The count starts again when the driver does, and it also tells of errors that came while nobody
 * listened for events. */
static void note_ecc(struct health *health, struct history *history, int64_t count, int64_t now_ms)
{
    if (count < 0 || count == history->ecc_errors)
        return;
    history->ecc_errors = count;
    health->unsaved = true;
    if (count > 0)
        note_event(health, history, "uncorrectable ECC error", now_ms);
}

static void judge_card(struct health *health, struct card *card, int64_t now_ms)
{
    struct history *history = health_history(health, card->gpu.uuid);
    auto_free char *past =
        card->gpu.problem ? xasprintf("it had a problem (%s)", card->gpu.problem) : NULL;

    if (card->fault)
        note_event(health, history, card->fault, now_ms);
    note_ecc(health, history, card->ecc_errors, now_ms);
    note_state(health, history, card->gpu.lost ? WAS_LOST : past, now_ms);
    if (!history->fault || history->ongoing)
        return;

    if (now_ms >= history->until_ms) {
        free(take(history->fault));
        health->unsaved = true;
        return;
    }
    card->gpu.problem = xasprintf("%s; it returns after %" PRId64 " s without a fault",
                                  history->fault, history->wait_ms / 1000);
    health->unsettled = true;
}

static void judge_absences(struct health *health, struct survey *survey)
{
    struct history *history;

    if (!health->listed_ms || health->listed != survey->cards.count) {
        health->listed = survey->cards.count;
        health->listed_ms = survey->started_ms;
    }
    survey->absent_are_lost |= survey->started_ms - health->listed_ms >= ABSENCE_MS;

    map_foreach(history, cursor, &health->histories)
        if (survey->absent_are_lost && !survey_find(survey, cursor.key))
            note_state(health, history, WAS_LOST, survey->started_ms);
}

void health_judge(struct health *health, struct survey *survey)
{
    health->unsettled = false;
    if (survey->state != DRIVER_READY) {
        health->listed_ms = 0;
        return;
    }
    vec_foreach(card, &survey->cards)
        judge_card(health, card, survey->started_ms);
    judge_absences(health, survey);
}

static void free_history(void *data)
{
    struct history *history = data;

    free(history->fault);
    free(history);
}

void health_done(struct health *health)
{
    map_done(&health->histories, free_history);
}
