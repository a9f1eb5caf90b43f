/* Tells the cluster that an object has changed. `old` is NULL for a new object and `new` for a
 * deleted one; if both are given they have the same UID. The cluster keeps `new` and lets go of
 * `old`. */
#pragma once

#include "controller/core/cluster.h"

void observe_pod(struct cluster *cluster, const struct pod *old, const struct pod *new);
void observe_claim(struct cluster *cluster, const struct claim *old, const struct claim *new);
void observe_handle(struct cluster *cluster, const struct handle *old, const struct handle *new);
void observe_pool(struct cluster *cluster, const struct pool *old, const struct pool *new);
void observe_quota(struct cluster *cluster, const struct quota *old, const struct quota *new);
void observe_priority_class(struct cluster *cluster, const struct priority_class *old,
                            const struct priority_class *new);
void observe_budget(struct cluster *cluster, const struct budget *old, const struct budget *new);
void observe_node(struct cluster *cluster, const struct node *old, const struct node *new);
void observe_gpunode(struct cluster *cluster, const struct gpunode *old, const struct gpunode *new);
void observe_namespace(struct cluster *cluster, const struct namespace_info *old,
                       const struct namespace_info *new);
void observe_volume(struct cluster *cluster, const struct volume *old, const struct volume *new);
void observe_volume_claim(struct cluster *cluster, const struct reference *old,
                          const struct reference *new);
void observe_rival_slice(struct cluster *cluster, const struct reference *old,
                         const struct reference *new);

/* What a host offers has changed: by one of the above, or by its cards' settings. */
void observe_host(struct cluster *cluster, struct host *host);
