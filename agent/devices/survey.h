/* What the driver said of the node's cards at one time. */
#pragma once

#include "agent/devices/process.h"
#include "lib/api/gpunode.h"

struct card {
    struct gpu gpu;
    int64_t minor;    /* of its device node */
    int64_t used_mib; /* by processes: the driver's own share is not counted */
    bool lists_processes;
    struct VEC(struct process) processes;
};

enum driver_state {
    DRIVER_READY,
    DRIVER_ABSENT,
    DRIVER_FAILED,
    DRIVER_HUNG
};

struct survey {
    int64_t started_ms; /* monotonic; no figure is older */
    enum driver_state state;
    char *problem; /* unless it is ready; and then the rest is empty */
    char *driver_root, *driver_version;
    struct VEC(struct card) cards; /* those that gave their UUID */
};

const struct card *survey_find(const struct survey *survey, const char *uuid);
void survey_free(struct survey *survey); /* accepts NULL */
