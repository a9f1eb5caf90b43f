/* What NVML tells of a card's faults: events as they happen, and damage that lasts. */
#pragma once

#include "agent/devices/binding.h"
#include "agent/devices/survey.h"

struct watch {
    char *uuid;
    nvmlDevice_t device; /* NULL unless it is in the set */
    char *fault;         /* not yet handed to a survey */
};

/* All zero to start with. */
struct faults {
    nvmlEventSet_t set;
    struct VEC(struct watch) watches;
};

/* Reads the card's ECC count. Fails if the card cannot be trusted until somebody sees to it. */
int faults_check_card(const struct nvml *nvml, nvmlDevice_t device, struct card *card,
                      struct error *err);

/* Gives each card the fault that it has had, and listens for its next. `devices` goes by position
 * in the survey. */
void faults_collect(struct faults *faults, const struct nvml *nvml, const nvmlDevice_t *devices,
                    struct survey *survey);

/* Takes the events that wait. Returns whether they call for a survey. */
bool faults_poll(struct faults *faults, const struct nvml *nvml);

/* For before NVML is closed. What has been heard is kept. */
void faults_detach(struct faults *faults, const struct nvml *nvml);
void faults_done(struct faults *faults); /* once it is detached */
