/* The thread that runs the arbiter over a set of slices. With no demand it does not wake. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vec.h"

struct sharer;

struct sharer_claim {
    char *dir; /* of its slice, which has the cards and the amounts */
    int64_t priority;
};

struct sharer_claims VEC(struct sharer_claim);

void sharer_claims_done(struct sharer_claims *claims);
#define auto_sharer_claims auto_cleanup(sharer_claims_done)

int sharer_new(struct sharer **ret, struct error *err);

/* Leaves each claim to keep its own ceiling. Accepts NULL. */
void sharer_free(struct sharer *sharer);

/*
 * From now on, shares the cards among these claims, by the limits now in their slices. Those that
 * stay keep their leases and credit. If a slice cannot be read, the rest are still followed.
 */
int sharer_follow(struct sharer *sharer, const struct sharer_claims *claims, struct error *err);
