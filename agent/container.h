/* What an assignment adds to a container. */
#pragma once

#include "agent/devices/survey.h"
#include "lib/codec/json.h"

struct container_sources {
    const char *host_root;
    const struct survey *survey;
    const char *limiter_dir; /* of one version, on the node */
    const char *slices_dir;
};

/* Its CDI containerEdits. -ENOENT if a part of the driver is missing, which may yet come. */
int container_edits(const struct container_sources *sources, const struct assignment *assignment,
                    json_t **ret, struct error *err);
