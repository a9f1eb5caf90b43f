/* Clearing up after pods. */
#pragma once

#include "agent/tenants.h"

/* Forgets the pods that have left their cards, and removes the files that nothing uses. Returns
 * whether any pod has ended and not yet left. It logs what fails, and tries again when it is next
 * called. */
bool sweep(struct tenants *tenants, const struct assignments *ledger, const struct survey *survey);
