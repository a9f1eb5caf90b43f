/* What must hold of a world that has settled, whatever has happened to it. */
#pragma once

#include "controller/core/world_testing.h"

#define INSPECTED_GANGS 4 /* "claims" and "pods", in the namespaces "ns" and "capped" */

struct inspection {
    int64_t memory_percent;       /* the pool's */
    int64_t step_began_ms;        /* what was bound since then is new */
    int running[INSPECTED_GANGS]; /* each gang's members, as last inspected */

    /* How often each was met, so that a test can tell that it has tried them. */
    int spills, switches, ousters, spans, extensions;
};

void inspect(struct inspection *inspection, struct world *world);
