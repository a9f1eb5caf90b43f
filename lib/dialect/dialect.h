/* The ways in which a container can ask for GPUs, ours and other vendors', each translated to a
 * GPUClaim spec by a pure function. */
#pragma once

#include "lib/api/claim.h"
#include "lib/base/map.h"
#include "lib/codec/json.h"

struct dialect_settings {
    bool vendors;             /* whether other vendors' requests are translated */
    int64_t alibaba_unit_mib; /* 1024 or 1 */
};

/* Takes "GiB" or "MiB". */
int dialect_set_alibaba_unit(struct dialect_settings *settings, const char *unit,
                             struct error *err);

struct translation {
    const struct dialect *dialect; /* NULL if the container asks for nothing */
    struct claim_spec spec;
    struct strings keys; /* of the resources that it was made from */
    struct strings warnings;
    int64_t alibaba_memory; /* in Alibaba's unit, for the environment; 0 in other dialects */
};

/* Reads a container's `resources` and its pod's `metadata`. A refusal names the key and the rule.
 * Call translation_done afterwards, whether it failed or not. */
int dialect_translate(const json_t *resources, const json_t *metadata,
                      const struct dialect_settings *settings, struct translation *ret,
                      struct error *err);
void translation_done(struct translation *translation);

bool dialect_is_vendor(const struct dialect *dialect); /* false for NULL */

/* Refuses the labels and annotations of dialects that are known but not translated. */
int dialect_check_metadata(const json_t *metadata, struct error *err);

/* Adds a warning for each dialect's label or annotation that none of the dialects in `used` reads.
 */
void dialect_warn_of_unused(const json_t *metadata, const struct pointers *used,
                            struct strings *warnings);

/* Kubernetes refuses a template with a fraction of nvidia.com/gpu, so this rewrites one, in place,
 * to 1000000 plus its thousandths, which dialect_translate reads back. Returns whether it did. */
bool dialect_encode_fraction(json_t *resources);
