/* GPUNode: the controller's ledger in its spec, the agent's inventory in its status. */
#pragma once

#include "lib/api/claim.h"
#include "lib/api/link.h"
#include "lib/api/remote.h"
#include "lib/api/setting.h"

#define GRANT_ID_SIZE 13
#define GPUNODE_MAX_GPUS 256
#define HOST_MAX_MEMORY_MIB (INT64_C(1) << 30)

struct gpu {
    char *uuid, *model, *bus_id;
    char *compute_capability; /* such as "9.0" */
    int64_t index;
    int64_t multiprocessors; /* 0 if unknown */
    int64_t numa_node;       /* -1 if unknown */
    int64_t memory_mib;      /* all of it */
    int64_t reserved_mib;    /* what the driver keeps for itself */
    int64_t outsider_mib;    /* what processes hold that are no claim's */
    char *problem;           /* why it takes no new work; NULL if it is healthy */
    bool lost; /* off the bus or no longer listed, so its claims must move. It has a problem too */
    bool can_spill;     /* its driver can move memory to the host and back, at the same addresses */
    struct links links; /* by position in the inventory; see inventory_link_speed */
};

struct gpus VEC(struct gpu);

#define OFFENCE_MEMORY_NOT_RETURNED "MemoryNotReturned"

/* A pod that has gone round its limiter, or does not give back memory that it must. */
struct offender {
    char pod_uid[UID_SIZE], claim_uid[UID_SIZE];
    char *message;
    char *reason; /* for its Event; NULL is LimitBypassed */
};

/* The agent's answer to an order to suspend a claim. There is none while that is under way. */
struct suspension {
    char claim_uid[UID_SIZE];
    char *failure; /* why it cannot be suspended; NULL if it is wholly off its cards */
};

/* The agent's side. */
struct inventory {
    struct gpus gpus;
    char *driver_version, *agent_version;
    int64_t observed_generation; /* the ledger that the agent has applied */
    /* UIDs of the claims that, as of that generation, still use more memory than their limit. */
    struct strings over_limit;
    /* UUIDs of the cards in SWITCH_CONFIRMING that, as of that generation, may still carry some of
     * an earlier claim: a prepared pod, a process or its memory. To leave one out confirms it. */
    struct strings occupied;
    struct VEC(struct offender) offenders;
    struct VEC(struct suspension) suspensions; /* as of that generation */
    /* Host RAM held outside the bookings: by suspended claims, and those shrunk below their use. */
    int64_t host_held_mib;
    struct remote_ends ends;
    struct conditions conditions; /* Ready */
};

enum assignment_state {
    ASSIGNMENT_BOUND,
    ASSIGNMENT_RESERVED,  /* room is kept for it; it takes nothing of a card yet */
    ASSIGNMENT_RELEASING, /* the claim is gone or preempted, and its last pods are ending */
    ASSIGNMENT_SUSPENDED, /* its pods run on with their memory on the host; it books nothing */
};

/* The stages of a pod run one after another, so its assignments count as their peak. Stage 0 runs
 * beside all others (a standing claim, a sidecar), 1 holds the main containers, and each init
 * container has a stage of its own from 2 up. */
enum {
    STAGE_ALWAYS,
    STAGE_MAIN,
    STAGE_FIRST_INIT
};

/* Why an assignment must go. All zeroes: it need not. */
struct preemption {
    char by_claim_uid[UID_SIZE];
    int64_t since_ms;
    int64_t fellows; /* the grants of its gang that go together, itself included */
    bool suspend;    /* it leaves by being suspended, and its pods stay */
};

/* An assignment of a remote claim is one of its legs, and has one server. A claim gains legs as its
 * count is raised. All zeroes: it is local. */
struct leg {
    bool remote;
    char set[GRANT_ID_SIZE]; /* the grant of the claim's first legs, which later ones share */
    int64_t first;           /* the device that its first card is. The leg of device 0 leads */
    bool mixed;              /* its models may differ from those of the other legs */
};

/* What one claim holds on one node. */
struct assignment {
    char claim_uid[UID_SIZE];
    char *namespace, *claim;
    char *container; /* of an inline claim; NULL for a standing one */
    char *pool;
    char *gang;       /* its name, or NULL */
    int64_t priority; /* against other namespaces, under the caps that held when it was granted */
    int64_t own_priority; /* with no cap */
    int64_t bound_ms;
    char grant[GRANT_ID_SIZE]; /* shared by what was granted together, which stands side by side */
    int64_t parts;             /* the number of assignments in that grant, on any node */
    int64_t stage;
    struct leg leg;
    enum gpu_mode mode;
    enum assignment_state state;
    struct preemption preemption;
    bool reclaimed;             /* it won its room by its namespace's guarantee */
    bool suspendable;           /* it is Virtual, and asks to be suspended rather than evicted */
    int64_t suspend_generation; /* the ledger that first ordered it suspended; else 0 */
    int64_t shrunk_generation;  /* the ledger that first had the smaller limit; 0 if none is held */
    struct allocations allocations; /* in the order in which containers see the cards */
    struct holders holders;
};

struct assignments VEC(struct assignment);

struct gpunode {
    struct meta meta;
    struct assignments assignments;
    struct card_settings settings;
    int64_t host_memory_mib; /* the budget for spilled and suspended memory */
    struct remote_orders orders;
    uint64_t summary_digest, orders_digest; /* of the parts of the spec that are derived */
    struct inventory inventory;
    bool has_idle_managers; /* managedFields, with no server-side apply that would need them */
};

/* What shares and whole cards are resolved against. It does not vary with what outsiders hold. */
int64_t gpu_usable_mib(const struct gpu *gpu);
/* What may be booked: that, less what outsiders hold. It can fall below what is booked already. */
int64_t gpu_sellable_mib(const struct gpu *gpu);
bool gpu_is_named(const struct gpu *gpu, const char *index_or_uuid);
struct gpu gpu_copy(const struct gpu *gpu);
void gpu_done(struct gpu *gpu);

/* Whether any pattern names the model. Letter case is ignored, and * stands for any text. */
bool gpu_model_matches(const struct strings *patterns, const char *model);
bool gpu_model_is_selected(const struct gpu_selector *selector, const char *model);

const struct gpu *inventory_find(const struct inventory *inventory, const char *uuid);
/* Between the cards at two positions of `gpus`: higher is faster, and link_kind() names it. It is 0
 * if unknown, and from a card to itself. */
int inventory_link_speed(const struct inventory *inventory, size_t a, size_t b);
const struct offender *inventory_offender(const struct inventory *inventory, const char *pod_uid);
const struct suspension *inventory_suspension(const struct inventory *inventory,
                                              const char *claim_uid);
/* Why none of the node's cards takes new work, or NULL. */
const char *inventory_problem(const struct inventory *inventory);
/* Whether the two offer the same to placement. */
bool inventory_same_cards(const struct inventory *a, const struct inventory *b);
void inventory_done(struct inventory *inventory);

const struct allocation *assignment_find(const struct assignment *assignment, const char *uuid);
/* What the agent knows it by: the claim's UID, or for a leg a name of the same form, since a node
 * may have several legs of one claim. */
void assignment_slice(const struct assignment *assignment, char ret[static UID_SIZE]);
bool assignment_is_shrinking(const struct assignment *assignment); /* it holds memory back */
bool assignment_is_growing(const struct assignment *assignment);   /* room is kept for that */
/* The agent's order to keep it off its cards. It ends only with its room booked, or with it. */
bool assignment_is_to_suspend(const struct assignment *assignment);
struct assignment assignment_copy(const struct assignment *assignment);
void assignment_done(struct assignment *assignment);
void assignments_done(struct assignments *assignments);

void gpunode_free(struct gpunode *gpunode);
