/* Choosing cards of one node by how they are joined. Cards are positions in its inventory. */
#pragma once

#include "lib/api/gpunode.h"

/* Moves to the front of `cards` the `count` of them whose slowest link is the fastest, and then
 * whose links add up to the most. They keep their order, which also settles ties. Returns the speed
 * of that slowest link. `count` is from 2 to `total`. */
int linkset_choose(const struct inventory *inventory, size_t *cards, size_t total, size_t count);

/* The fastest kind of link between any two cards. */
enum link linkset_fastest(const struct inventory *inventory);
