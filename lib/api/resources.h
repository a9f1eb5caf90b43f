/* Amounts of a node's resources, by name. */
#pragma once

#include "lib/base/text.h"

/* Amounts are cut off here, at 1 Pi, so that a node's worth of them can be added up. */
#define RESOURCE_MAX (INT64_C(1) << 50)

/* A pod may name any number of resources. Beyond this many, the scheduler alone counts them. */
#define RESOURCES_MAX_NAMES 128

/* CPU in thousandths; everything else in its own unit. */
struct resource {
    char *name;
    int64_t amount;
};

struct resources VEC(struct resource);

int64_t resources_get(const struct resources *resources, const char *name);
int64_t *resources_slot(struct resources *resources, const char *name); /* adds it if absent */
void resources_add(struct resources *resources, const struct resources *other, int sign);
void resources_raise(struct resources *resources,
                     const struct resources *other); /* to the larger */
bool resources_equal(const struct resources *a, const struct resources *b);
void resources_done(struct resources *resources);
