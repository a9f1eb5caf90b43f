/* The CDI spec of kind nvidia.com/gpu, as `nvidia-ctk cdi generate` writes it. */
#pragma once

#include "agent/devices/edits.h"

/* The part of a spec that these cards need, less what no tenant may have. NULL if the spec is of
 * another kind or lacks one of the cards. */
json_t *vendor_spec_select(const json_t *spec, const struct cards *cards);

/* The same from the first spec on the node whose driver is still installed, or NULL. */
json_t *vendor_spec_edits(const char *host_root, const struct cards *cards);
