/* A cluster to test decisions in. It owns the objects, as the informers do, and plays the part of
 * the writes: `world_settle` commits the ledgers and carries out the pods' steps. */
#pragma once

#include "controller/core/queue.h"
#include "lib/base/testing.h"

struct world {
    struct cluster cluster;
    int64_t now_ms;
    int64_t serial;
    struct map objects;     /* by "Kind/key" */
    bool writes_fail;       /* no ledger is committed */
    const char *unwritable; /* nor is that of this node; may be NULL */
    void (*before_reply)(struct world *world, struct host *host); /* to each ledger's write */
    bool replies_lost;                                            /* to those writes */
    bool servers_stall;                                           /* new ones do not become ready */
    bool servers_wait;                                            /* the scheduler binds none */
    bool scheduler_off;                                           /* allocated pods stay unbound */
    bool evictions_refused;
    int evictions;        /* of pods, so far */
    struct buffer events; /* a line of "namespace/claim Reason: message" for each so far */
};

/* With the pool "default". */
struct world *world_new(void);
void world_free(struct world *world);
DEFINE_CLEANUP(struct world *, world_free)
#define auto_world auto_cleanup(world_freep)

/* Creates an object from the YAML of its fields, or replaces it and keeps its UID. Namespaced
 * objects are in "ns" unless the name is "namespace/name". */
void world_put(struct world *world, const char *kind, const char *name, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void world_delete(struct world *world, const char *kind, const char *name);

/* A node of 8 CPUs with equal cards NAME-0, NAME-1 and so on, of the model "M" followed by the GiB.
 * It has the label host=NAME. */
void world_add_node(struct world *world, const char *name, int cards, int gib);

/* A node of 8 CPUs with no cards and no GPUNode. */
void world_add_cpu_node(struct world *world, const char *name);

void world_claim(struct world *world, const char *name, const char *spec);

/* A GPU pod with the container "main". `request` is a claim's name, or an inline spec in braces.
 * `more` holds further fields of its spec. */
void world_pod(struct world *world, const char *name, const char *request, const char *more);

/* As the agent would: merges YAML fields into one card of a GPUNode's status. */
void world_edit_card(struct world *world, const char *node, int position, const char *fields);

/* As the agent would: answers every order to suspend in the node's ledger. `failure` may be NULL.
 */
void world_answer_suspensions(struct world *world, const char *node, const char *failure);

/* As the agents would, until nothing changes: each makes a GPUNode if it has clients, and reports a
 * key for each end, with the keys that a server is told to let in. */
void world_answer_orders(struct world *world);

/* Runs rounds and writes until nothing is left to do. */
void world_settle(struct world *world);

/* Starts a new controller on the same objects, with the ledgers as last committed. */
void world_restart(struct world *world);

/* After settling: the cards, as "a-0 a-1" or "remote: a-0 b-0", or "Reason: message". Valid until
 * the next call. */
const char *world_outcome_of_claim(struct world *world, const char *name);
const char *world_outcome_of_pod(struct world *world, const char *name);

const struct pod *world_find_pod(const struct world *world, const char *name);
const struct claim *world_find_claim(const struct world *world, const char *name);

/* Merges YAML fields into an object. */
void world_edit(struct world *world, const char *kind, const char *name, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* The controller's --server, in JSON, until it restarts. */
void world_set_servers(struct world *world, const char *settings);
