/* Keeps the arbiter of GPU time in step with the pods that are prepared on this node. */
#pragma once

#include "agent/share/sharer.h"
#include "agent/tenants.h"

struct sharing {
    struct sharer *sharer;
    char *problem; /* as last logged */
};

/* Call it after slices are written. It needs no ledger: that is NULL until the API server answers.
 */
void sharing_update(struct sharing *sharing, const struct tenants *tenants,
                    const struct assignments *ledger);

void sharing_done(struct sharing *sharing);
