/* How the cards are joined to each other and to the processors. */
#pragma once

#include "agent/devices/binding.h"
#include "agent/devices/survey.h"

/* The last reading, which takes hundreds of calls on a large node. All zero to start with. */
struct wiring {
    struct gpus gpus; /* as the survey had them */
    int64_t read_ms;
};

/* Gives each card its links and NUMA node. They are read again each minute, and when other cards
 * answer than did. `devices` goes by position in the survey. */
void wiring_fill(struct wiring *wiring, const struct nvml *nvml, const nvmlDevice_t *devices,
                 struct survey *survey);

void wiring_done(struct wiring *wiring); /* leaves it as it started */
