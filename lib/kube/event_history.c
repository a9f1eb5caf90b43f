#include "lib/kube/event_history.h"

#include "lib/base/random.h"

/* A token bucket, kept as the time at which it will be full again. */
struct allowance {
    int64_t full_at_ms;
};

static void free_series(void *data)
{
    struct event_series *series = data;

    free(series->key);
    free(series->api_version);
    free(series->kind);
    free(series->namespace);
    free(series->name);
    free(series->uid);
    free(series->reason);
    free(series->message);
    free(series->event_name);
    free(series);
}

/* A map keeps the order of insertion, so moving each key that is used to its end leaves the least
 * recently used at its start. The key must not be in the map. */
static void remember(struct map *map, const char *key, void *value, void (*free_value)(void *))
{
    struct map_cursor oldest = {.next = map->head};

    if (map_count(map) >= EVENT_HISTORY_SIZE && map_next(&oldest))
        free_value(map_remove(map, oldest.key));
    map_put(map, key, value);
}

static bool spend(struct event_history *history, const char *subject, int64_t now_ms)
{
    struct allowance *allowance = map_remove(&history->allowances, subject);

    if (!allowance)
        allowance = xnew(struct allowance);
    remember(&history->allowances, subject, allowance, free);

    if (allowance->full_at_ms < now_ms)
        allowance->full_at_ms = now_ms;
    if (allowance->full_at_ms - now_ms > (EVENT_BURST - 1) * EVENT_REFILL_MS)
        return false;
    allowance->full_at_ms += EVENT_REFILL_MS;
    return true;
}

/* The subject's name, cut so as to leave a valid name when a suffix is added. */
static char *make_event_name(const char *subject_name)
{
    char suffix[17];
    size_t length = strnlen(subject_name, 200);

    while (length > 0 && strchr(".-", subject_name[length - 1]))
        length--;
    random_name(suffix, sizeof suffix);
    return xasprintf("%.*s.%s", (int)length, subject_name, suffix);
}

static struct event_series *new_series(const char *key, const struct occurrence *occurrence,
                                       const char *message)
{
    const struct event_subject *subject = occurrence->subject;
    struct event_series *series = xnew(struct event_series);

    *series = (struct event_series){
        .key = xstrdup(key),
        .api_version = xstrdup(subject->api_version),
        .kind = xstrdup(subject->kind),
        .namespace = text_empty(subject->namespace) ? NULL : xstrdup(subject->namespace),
        .name = xstrdup(subject->name),
        .uid = xstrdup(subject->uid),
        .reason = xstrdup(occurrence->reason),
        .message = xstrdup(message),
        .type = occurrence->type,
        .event_name = make_event_name(subject->name),
        .first_wall_ms = occurrence->wall_ms,
    };
    return series;
}

struct event_series *event_history_add(struct event_history *history,
                                       const struct occurrence *occurrence)
{
    const struct event_subject *about = occurrence->subject;
    char message[EVENT_MAX_MESSAGE_BYTES + 1];

    text_copy(message, sizeof message, occurrence->message);
    auto_free char *subject =
        xasprintf("%s/%s/%s/%s", about->kind, about->namespace ? about->namespace : "", about->name,
                  about->uid ? about->uid : "");
    auto_free char *key =
        xasprintf("%s/%d/%s/%s", subject, (int)occurrence->type, occurrence->reason, message);

    bool allowed = spend(history, subject, occurrence->monotonic_ms);
    struct event_series *series = map_remove(&history->series, key);
    /* One noisy object must not push out the series of all the others. */
    if (!series && !allowed)
        return NULL;
    if (!series)
        series = new_series(key, occurrence, message);
    remember(&history->series, key, series, free_series);
    series->count += series->count < INT32_MAX;
    series->last_wall_ms = occurrence->wall_ms;
    return allowed ? series : NULL;
}

struct event_series *event_history_find(const struct event_history *history, const char *key)
{
    return map_get(&history->series, key);
}

void event_history_done(struct event_history *history)
{
    map_done(&history->series, free_series);
    map_done(&history->allowances, free);
}
