#include "agent/health_file.h"

#include "lib/base/file.h"
#include "lib/codec/json.h"

#define FILE_NAME "health.json"
#define FORMAT_VERSION 1
#define MAX_FILE_BYTES ((size_t)1 << 20)
#define MAX_TIME_MS (INT64_C(1) << 48) /* so that no sum of times overflows */

static int64_t time_at(const json_t *json, const char *path)
{
    int64_t ms = json_int_at(json, path, 0);

    return ms < 0 || ms > MAX_TIME_MS ? 0 : ms;
}

static void history_from_json(const json_t *json, struct history *history)
{
    text_replace(&history->fault, json_text_at(json, "fault"));
    history->ongoing = history->fault && json_true_at(json, "ongoing");
    history->wait_ms = time_at(json, "waitMs");
    history->until_ms = time_at(json, "untilMs");
    history->ecc_errors = json_int_at(json, "eccErrors", 0);
}

static json_t *history_to_json(const struct history *history)
{
    /* clang-format off */
    return json_build("{so* sb sI sI sI}",
        "fault", history->fault ? json_text(history->fault) : NULL,
        "ongoing", history->ongoing,
        "waitMs", (json_int_t)history->wait_ms,
        "untilMs", (json_int_t)history->until_ms,
        "eccErrors", (json_int_t)history->ecc_errors);
    /* clang-format on */
}

int health_load(struct health *health, const char *directory, const char *boot_id,
                struct error *err)
{
    auto_free char *path = xasprintf("%s/" FILE_NAME, directory);
    auto_buffer struct buffer text = {0};
    auto_json json_t *json = NULL;

    if (file_read(path, MAX_FILE_BYTES, &text, err) < 0)
        return err->code == ENOENT ? 0 : -err->code;
    if (json_parse(buffer_text(&text), text.length, &json, err) < 0)
        return error_wrap(err, "%s", path);
    if (json_int_at(json, "version", 0) != FORMAT_VERSION)
        return error_set(err, EBADMSG, "%s: its version is not %d", path, FORMAT_VERSION);
    if (!text_equal(json_text_at(json, "bootID"), boot_id))
        return 0;

    const char *uuid;
    json_t *card;
    json_object_foreach(json_at(json, "cards"), uuid, card)
        history_from_json(card, health_history(health, uuid));
    return 0;
}

int health_save(const struct health *health, const char *directory, const char *boot_id,
                struct error *err)
{
    json_t *cards = json_build("{}");
    const struct history *history;

    map_foreach(history, cursor, &health->histories)
        json_object_set_new(cards, cursor.key, history_to_json(history));

    auto_json json_t *json =
        json_build("{si ss so}", "version", FORMAT_VERSION, "bootID", boot_id, "cards", cards);
    auto_free char *path = xasprintf("%s/" FILE_NAME, directory);
    auto_free char *text = json_format(json);
    return file_replace(path, text, strlen(text), 0600, err);
}
