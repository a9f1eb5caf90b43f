/* The cluster as the controller knows it, and the input of every decision.
 *
 * Nothing in controller/core does I/O or reads a clock. The caller reports objects as they change
 * (observe.h), runs a round of decisions (round.h), and then writes out what `unwritten` names.
 * The API's objects are borrowed from the caller until it reports their replacement. */
#pragma once

#include "controller/core/ranking.h"
#include "lib/api/handle.h"
#include "lib/api/ledger.h"
#include "lib/api/node.h"
#include "lib/api/pod.h"
#include "lib/api/policy.h"
#include "lib/base/map.h"

/* Preemption takes time, so there are two pictures of the cluster. What starts now must fit both.
 */
enum view {
    VIEW_NOW,     /* the larger of the two */
    VIEW_PLANNED, /* once the victims have left and the reservations have come true */
};

struct card {
    const struct gpu *gpu;
    struct booking booked, planned;
    int64_t holds; /* that a what-if supposes. Nobody preempts there: it would be for the holder */
    struct setting setting; /* a copy of its entry in the host's settings */
};

/* One node. It exists while anything refers to its name. */
struct host {
    char *name;
    const struct node *node;       /* may be NULL */
    const struct gpunode *gpunode; /* NULL on a node without GPUs */
    const struct pool *pool;       /* NULL if it is in none, or is left out */
    int64_t rival_slices;          /* ResourceSlices of another GPU driver */
    bool agent_is_down;            /* killed or cut off, so that its last report still stands */
    struct VEC(struct card) cards;

    struct pointers pods; /* those bound here, and those granted here and on their way */
    struct resources requested;
    struct outline *outline; /* may be NULL */

    /* The ledger as we have decided it, which runs ahead of the API server's; see books.h. */
    struct pointers grants;
    struct card_settings settings;
    int64_t settings_revision;             /* the revision at their last edit */
    int64_t movable;                       /* how many of its grants are; see grant.h */
    int64_t generation;                    /* of the GPUNode that it builds on */
    int64_t revision, committed;           /* edits made, and edits that the API server has */
    int64_t sending;                       /* the revision being written, or NOT_SENDING */
    int64_t lowest_priority, lowest_as_of; /* a cache for rank.c */
    char *write_error;                     /* why the last write failed, or NULL */
    struct map creditors;                  /* the tenants that it has refunds for */
};

#define NOT_SENDING (-1)

/* Assignments that were granted together: a standing claim, or the inline claims of one pod. A
 * remote claim has one grant for each of its legs; see legs.h. */
struct grant {
    const struct cluster *cluster;
    struct host *host;
    struct assignments parts; /* never empty */
    int64_t revision;         /* of the host, at the grant's last edit */
    struct tenant *tenant;
    char *gang;      /* "namespace/name", or NULL. A remote claim's legs are a gang of their own */
    char *server;    /* of a leg: the key of its server's pod */
    bool protected;  /* a cache for rank.c */
    bool ending;     /* its claims are inline, and their pod is being deleted */
    bool leaving;    /* it is preempted, in fact or in a what-if */
    bool keeps_pods; /* it leaves by being suspended, likewise */
};

struct refund {
    const struct host *host;
    int64_t revision; /* of the host, at the edit that gave it back */
    struct usage usage;
};

struct account {
    const struct quota *quota;
    struct usage used, planned;
    struct VEC(struct refund) refunds; /* see refund.h */
    bool ranked;                       /* whether its grants' `protected` is up to date */
};

/* One namespace. It exists while it has a quota, a budget or a grant. */
struct tenant {
    char *name;
    struct VEC(struct account) accounts; /* oldest first */
    struct pointers budgets, grants;
    struct usage planned; /* in all pools */
};

/* Something to tell in an Event: to a claim and its pods, or else to a GPUNode. */
struct notice {
    char *claim; /* key */
    const char *reason;
    char *message;
    bool warning;
    char *node;
};

struct refusal {
    char *node;
    int64_t until_ms;
    int count;
};

/* What we remember of one GPU pod. Losing it in a restart costs at most one more try. */
struct history {
    /* When we first saw its handle allocated, or 0. The allocation's own timestamp will not do:
     * the API server drops it unless a feature gate is on. */
    int64_t allocated_ms;
    int64_t offended_ms; /* since when the agent has said that it keeps memory that it owes; or 0 */
    char *erased_from;   /* the node of the allocation that was last erased from its handle */
    char *scheduler_said;
    struct VEC(struct refusal) refusals;

    /* The caller's notes. */
    char *write_error; /* why the last write for the pod failed, or NULL */
    int64_t announced_ms;
    uint64_t announced; /* the digest of its last Event */
    bool fenced;        /* it is a server, and has its NetworkPolicy */
};

/* The GPU pod that the scheduler bound last, which shows how far it has got in its own queue. */
struct last_binding {
    int64_t allocated_ms; /* as in its history */
    int64_t bound_ms;     /* 0 until the next round */
};

/* Sets of keys. */
struct changes {
    struct map hosts, claims, pods, gangs;
};

struct cluster {
    struct map hosts;
    struct map pods, claims, handles, namespaces, volume_claims, volumes; /* by key */
    struct pointers pools;                                                /* oldest first */
    struct map tenants, priority_classes;                                 /* by name */
    int64_t contracts; /* quotas that give a guarantee or a weight */
    int64_t movable;   /* the sum over the hosts */

    struct multimap pods_by_claim, pods_by_deployment; /* by key */
    struct multimap grants_by_claim, grants_by_pod;    /* by UID */
    struct multimap grants_by_gang, waiters_by_gang;   /* by "namespace/name" */
    struct multimap legs_by_server;                    /* by the pod's key */
    struct map server_errors;   /* likewise; the caller's notes of why a write failed */
    struct multimap victims;    /* grants, by the UID of the claim that preempted them */
    struct pointers suspending; /* those of them that keep their pods */
    struct map preempted;       /* UIDs of the standing claims that were, and are not bound again */
    struct map residences, histories; /* by pod UID */
    struct pointers repellers;        /* resident pods with required anti-affinity */

    struct map waiting_claims, waiting_pods; /* by key; see queue.h */
    struct pointers queue;   /* all of them: by namespace, then priority, then age */
    struct pointers holding; /* the waiters that room is held for */
    int64_t arrivals, passes, refreshed_ms;
    struct last_binding last_binding;

    /* What tells a waiter whether to try again. */
    struct map freed; /* names of the hosts that have gained room since the queue was last served */
    bool hold_ended;  /* since then too */
    int64_t rules_epoch; /* a pool, quota, node or class changed */
    int64_t pods_epoch;  /* a pod came to a node or left it */
    int64_t book_epoch;  /* a ledger or a hold changed, so the figures in messages may have */

    struct map meters;        /* by pool; see meter.h */
    struct map lessons;       /* by the id of a node type; see lesson.h */
    struct map setbacks;      /* by the key of a pod; see setback.h */
    struct rankings rankings; /* a cache for placement */

    struct changes undecided;          /* for the next round */
    struct changes unwritten;          /* for the caller, who empties it */
    struct VEC(struct notice) notices; /* likewise */

    const char *namespace; /* where gpupool is installed; borrowed */
    int64_t bind_timeout_ms;
    bool runs_no_servers;         /* so no claim can be remote */
    struct pod *server_model;     /* what a server asks of its node; with NULL, next to nothing */
    struct labels client_nodes;   /* those of the nodes where a remote claim's pod finds an agent */
    struct strings architectures; /* those that our image runs on; empty for any */
    uint64_t next_grant;          /* start it at random */
};

void cluster_done(struct cluster *cluster);
void changes_done(struct changes *changes);

/* Each puts the key into both sets of changes. NULL is ignored. */
void cluster_touch_host(struct cluster *cluster, const char *name);
void cluster_touch_claim(struct cluster *cluster, const char *key);
void cluster_touch_pod(struct cluster *cluster, const char *key);
void cluster_touch_claims_of(struct cluster *cluster, const struct pod *pod);

/* Adds a key to one set. */
void changes_mark(struct map *set, const char *key);

struct host *cluster_host(struct cluster *cluster, const char *name); /* makes it if need be */
void cluster_prune_host(struct cluster *cluster, struct host *host);  /* frees it if unused */

struct tenant *cluster_tenant(struct cluster *cluster, const char *name); /* likewise */
void cluster_prune_tenant(struct cluster *cluster, struct tenant *tenant);

/* The object of that name, if it still is the one with that UID. */
const struct pod *cluster_pod(const struct cluster *cluster, const char *namespace,
                              const char *name, const char *uid);
const struct claim *cluster_claim_of(const struct cluster *cluster,
                                     const struct assignment *assignment);

bool cluster_claim_is_gone(const struct cluster *cluster,
                           const struct assignment *assignment); /* or being deleted */

/* The pod of an inline claim, if it exists. */
const struct pod *cluster_owner_of(const struct cluster *cluster, const struct claim *claim);

/* The claim that a container of a GPU pod is to use, if it exists and is not being deleted. */
const struct claim *cluster_claim_for(const struct cluster *cluster, const struct pod *pod,
                                      const struct gpu_container *container);

/* The pod's handle, if we made it. */
const struct handle *cluster_handle_of(const struct cluster *cluster, const struct pod *pod);

/* What the agent of the pod's own node reports of it as a client or a server; or NULL. */
const struct remote_end *cluster_end_of(const struct cluster *cluster, const struct pod *pod);

const struct labels *cluster_namespace_labels(const struct cluster *cluster, const char *name);

struct history *cluster_history(struct cluster *cluster, const struct pod *pod); /* or a new one */
void cluster_forget(struct cluster *cluster, const struct pod *pod);

void grant_free(struct grant *grant);

int64_t
host_compute_percent(const struct host *host); /* how much of each card's time is for sale */
int64_t host_preemption_timeout_ms(const struct host *host);
const struct card *host_card(const struct host *host, const char *uuid);

bool cluster_image_runs_on(const struct cluster *cluster, const struct node *node);

bool host_is_ready(const struct host *host); /* it has a GPUNode */

/* What the memory limits on each card may add up to. */
static inline int64_t host_memory_percent(const struct host *host)
{
    return host->pool ? host->pool->memory_percent : 100;
}

static inline bool host_oversells(const struct host *host)
{
    return host_memory_percent(host) > 100;
}
