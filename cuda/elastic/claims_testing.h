/* Several claims on a small simulated card, with the lender's thread and real processes. */
#pragma once

#include "agent/share/lender.h"
#include "cuda/sim/kernels_testing.h"
#include "lib/base/clock.h"

#define SMALL_MIB 4096 /* all of the first card that an outsider leaves */
#define CONTEXT_MIB 300

#ifdef __SANITIZE_THREAD__
#define PATIENCE_MS 200000 /* simulated kernels run many times more slowly */
#else
#define PATIENCE_MS 40000
#endif

struct claim {
    int64_t request_mib, limit_mib, priority;
    bool suspendable, suspend;
    bool both_cards;
};

/* What the next call of claim_set or lender_start gives the lender. */
extern struct lender_terms claims_terms;

int claims_setup(void **state);
int claims_teardown(void **state);
#define claims_test(name) cmocka_unit_test_setup_teardown(name, claims_setup, claims_teardown)

/* Makes or changes a claim. One that has ever had a limit above its request spills. */
void claim_set(const char *name, struct claim claim);
void claim_remove(const char *name);

struct slice_usage claim_usage(const char *name); /* of the first card */
struct lender_verdict claim_verdict(const char *name);
int64_t claims_held_mib(void);

static inline int64_t resident_mib(const char *name)
{
    return claim_usage(name).resident_bytes / MIB;
}

static inline int64_t spilled_mib(const char *name)
{
    return claim_usage(name).spilled_bytes / MIB;
}

void lender_start(void);
void lender_stop(void);

/* A process of the claim, which has not started CUDA; and one that has a context. */
struct tenant claim_process(const char *name);
struct tenant claim_tenant(const char *name);

/* Starts gpu-elastic, and waits until it has filled its memory. It must then end well. */
pid_t filler_start(const char *name, const char *options);
void filler_finish(pid_t filler);
void filler_kill(pid_t filler);

/* Returns once all its threads have stopped, which on a busy machine is long after the signal. */
void process_stop(pid_t child);

/* By the simulated card's own record. */
int64_t card_held_mib(pid_t process);
int64_t card_kernels(pid_t process);
void card_inject(const char *fault);

bool tenant_has_answered(struct tenant tenant, int timeout_ms);

/* Steps. The first allocates and marks every 2 MiB; the second checks all that the first made. */
int64_t step_mark_mib(int64_t mib);
int64_t step_check_marks(int64_t unused);

#define EVENTUALLY(condition)                                                                  \
    for (int64_t deadline_ms = clock_monotonic_ms() + PATIENCE_MS; !(condition); usleep(1000)) \
        if (clock_monotonic_ms() > deadline_ms)                                                \
    fail_msg("still not true: %s", #condition)
