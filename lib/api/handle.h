/* A handle: the ResourceClaim that ties one pod to the node of its GPUs. */
#pragma once

#include "lib/api/meta.h"

struct handle {
    struct meta meta;
    char *resource_version;
    char owner_uid[UID_SIZE]; /* the pod that we made it for; "" if we did not make it */
    char *owner_name;
    char *node;                  /* where it is allocated; NULL if it is not */
    struct strings reserved_for; /* UIDs */
};

bool handle_name_is_ours(const char *name);

/* Whether a pod other than its owner has reserved it. */
bool handle_has_strangers(const struct handle *handle);

void handle_free(struct handle *handle);
