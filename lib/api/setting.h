/* What a card is open to: as a pool's overrides order it, and as GPUNode.spec.gpus records it. */
#pragma once

#include "lib/api/claim.h"

enum card_state {
    CARD_STATE_UNSET, /* only in an override */
    CARD_ACTIVE,
    CARD_CORDONED, /* it takes no new work */
    CARD_DRAINING, /* and its claims must leave */
};

const char *card_state_name(enum card_state state);
enum card_state card_state_from_name(const char *name); /* CARD_STATE_UNSET for any other */

/* A card takes no new work from the first step of a change of mode until the last is over. */
enum switch_step {
    SWITCH_NONE,
    SWITCH_EMPTYING,   /* claims of the old mode are leaving */
    SWITCH_CONFIRMING, /* the ledger has none left; see inventory.occupied */
};

const char *switch_step_name(enum switch_step step);
enum switch_step switch_step_from_name(const char *name); /* SWITCH_NONE for any other */

struct setting {
    enum card_state state;
    enum gpu_mode kept_for; /* the one mode that it takes, once any switch is over; or MODE_UNSET */
    enum switch_step step;
    int64_t emptied_generation; /* the ledger that first said SWITCH_CONFIRMING; else 0 */
    int64_t lost_ms;            /* when the card was found to be lost; else 0 */
};

#define SETTING_PLAIN ((struct setting){.state = CARD_ACTIVE})

bool setting_equal(const struct setting *a, const struct setting *b);

struct card_setting {
    char *uuid;
    struct setting setting;
};

/* Those of one node's cards. A card that is not listed is SETTING_PLAIN. */
struct card_settings VEC(struct card_setting);

struct setting card_settings_get(const struct card_settings *settings, const char *uuid);
/* For a card that is not listed yet. A plain setting is left out. */
void card_settings_add(struct card_settings *settings, const char *uuid, struct setting setting);
bool card_settings_equal(const struct card_settings *a, const struct card_settings *b);
void card_settings_done(struct card_settings *settings);
