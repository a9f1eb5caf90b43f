/* A pod of ours that has ended is kept until it is old enough, so that one which a kubelet refuses
 * is no loop. That age doubles with each pod that fails under the same name. */
#pragma once

#include "controller/core/cluster.h"

struct patience {
    int64_t first_ms, longest_ms;
};

/* Returns when the pod, which has ended, may be replaced. */
int64_t setback_note(struct cluster *cluster, const struct pod *pod, struct patience patience,
                     int64_t now_ms);

/* Forgets the names under which nothing has failed for long. */
void setbacks_expire(struct cluster *cluster, int64_t now_ms);
