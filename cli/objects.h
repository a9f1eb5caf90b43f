/* The rows of a trace as the objects that the controller would see. Each has its number as its name
 * and its UID. */
#pragma once

#include "cli/trace.h"
#include "lib/api/gpunode.h"
#include "lib/api/pod.h"
#include "lib/api/policy.h"

struct pool *objects_pool(bool spread);
struct node *objects_node(const struct trace_node *row, size_t number);
struct gpunode *objects_gpunode(const struct trace_node *row, size_t number);

/* `node` is NULL for one that is not bound. */
struct pod *objects_pod(const struct trace_pod *row, size_t number, const char *node);

/* The inline claim of a pod that asks for a GPU. */
struct claim *objects_claim(const struct trace_pod *row, const struct pod *pod);
