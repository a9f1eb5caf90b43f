/* Offers a workload's pods, one at a time, to the controller's core. None leaves, and one that does
 * not fit is dropped. */
#pragma once

#include "cli/workload.h"

struct outcome {
    int64_t capacity, allocated; /* in thousandths of a GPU */
    int64_t offered, placed;     /* pods that ask for a GPU */
    int64_t decision_ns;         /* of all those together: choosing, and entering into the books */
};

struct outcome replay(const struct workload *workload, bool spread);
