#include "agent/devices/survey.h"

bool card_is_measured(const struct card *card)
{
    return card->gpu.memory_mib > 0;
}

const struct card *survey_find(const struct survey *survey, const char *uuid)
{
    vec_foreach(card, &survey->cards)
        if (text_equal(card->gpu.uuid, uuid))
            return card;
    return NULL;
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    vec_foreach(card, &survey->cards) {
        gpu_done(&card->gpu);
        free(card->fault);
        vec_done(&card->processes);
    }
    vec_done(&survey->cards);
    free(survey->problem);
    free(survey->driver_root);
    free(survey->driver_version);
    free(survey);
}
