#include "lib/api/setting.h"

static const char *const state_names[] = {
    [CARD_STATE_UNSET] = "",
    [CARD_ACTIVE] = "Active",
    [CARD_CORDONED] = "Cordoned",
    [CARD_DRAINING] = "Draining",
};

static const char *const step_names[] = {
    [SWITCH_NONE] = "",
    [SWITCH_EMPTYING] = "Emptying",
    [SWITCH_CONFIRMING] = "Confirming",
};

static size_t position_of(const char *name, const char *const *names, size_t count)
{
    while (--count > 0 && !text_equal(name, names[count]))
        continue;
    return count;
}

const char *card_state_name(enum card_state state)
{
    return state_names[state];
}

enum card_state card_state_from_name(const char *name)
{
    return (enum card_state)position_of(name, state_names, ARRAY_SIZE(state_names));
}

const char *switch_step_name(enum switch_step step)
{
    return step_names[step];
}

enum switch_step switch_step_from_name(const char *name)
{
    return (enum switch_step)position_of(name, step_names, ARRAY_SIZE(step_names));
}

bool setting_equal(const struct setting *a, const struct setting *b)
{
    return a->state == b->state && a->kept_for == b->kept_for && a->step == b->step &&
           a->emptied_generation == b->emptied_generation && a->lost_ms == b->lost_ms;
}

struct setting card_settings_get(const struct card_settings *settings, const char *uuid)
{
    vec_foreach(card, settings)
        if (text_equal(card->uuid, uuid))
            return card->setting;
    return SETTING_PLAIN;
}

void card_settings_add(struct card_settings *settings, const char *uuid, struct setting setting)
{
    if (!setting_equal(&setting, &SETTING_PLAIN))
        *vec_add(settings) = (struct card_setting){xstrdup(uuid), setting};
}

bool card_settings_equal(const struct card_settings *a, const struct card_settings *b)
{
    vec_foreach(card, a) {
        struct setting other = card_settings_get(b, card->uuid);

        if (!setting_equal(&card->setting, &other))
            return false;
    }
    return a->count == b->count;
}

void card_settings_done(struct card_settings *settings)
{
    vec_foreach(card, settings)
        free(card->uuid);
    vec_done(settings);
}
