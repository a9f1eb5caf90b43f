/* How good a node is for a request, judged on its outline.
 *
 * Pack takes the place that adds the least *waste*: the free share of cards less its worth (see
 * mix.h), plus the share that the node's CPU and RAM could not keep busy. To descend such a measure
 * is the idea of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023). Spread takes the
 * emptiest cards. */
#pragma once

#include "controller/core/outline.h"

/* All that packing knows of a request. */
struct shape {
    struct supply supply;
    size_t count; /* of cards; 0 for a pod that needs none */
    bool topology_required;
    struct want *wants; /* by kind */
};

/* `spec` may be NULL. */
void shape_init(struct shape *shape, const struct mix *mix, const struct claim_spec *spec,
                struct supply supply);
void shape_done(struct shape *shape);

/* Lower is better. */
typedef uint64_t merit;
#define MERIT_NONE UINT64_MAX /* the request surely does not fit */

/* That of a request for several cards, once it is known which it would get. */
merit merit_with_link(merit estimate, int speed);

/* In the unit of worth. */
int64_t packing_waste(const struct mix *mix, const struct outline *outline);

/* If the request is for one card and `ret_card` is given, that gets the position of the best. */
merit packing_merit(const struct mix *mix, const struct outline *outline, const struct shape *shape,
                    size_t *ret_card);
