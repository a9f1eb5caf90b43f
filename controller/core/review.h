/* Releasing what is no longer needed. */
#pragma once

#include "controller/core/cluster.h"

/* Fills `ret` with what the grant should now be, which may be nothing, and returns true; or returns
 * false if it is right as it is. An assignment stays until its pods end, whatever was deleted. */
bool review_grant(const struct cluster *cluster, const struct grant *grant,
                  struct assignments *ret);
