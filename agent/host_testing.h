/* An agent's state on a node's disk, in a mount namespace of its own, since slices are mounts. */
#pragma once

#include "agent/fixture_testing.h"
#include "agent/tenants.h"

#define SLICE_A "n/state/slices/a"
#define SPEC_A "n/cdi/gpupool.io-gpu_a.json"

extern const struct settings settings;
extern struct tenants *tenants;
extern struct assignments ledger;
extern struct error err;

#define assert_done(call)                \
    do {                                 \
        if ((call) < 0)                  \
            fail_msg("%s", err.message); \
    } while (0)

int host_enter_namespace(void **state); /* for the group */
int host_setup(void **state);
int host_teardown(void **state);
#define node_test(name) cmocka_unit_test_setup_teardown(name, host_setup, host_teardown)

void host_restart(void);
int host_admit(const char *handle);
bool host_pass(void); /* follows the ledger, and returns as sweep does */

void start_pod(const char *name, int64_t mib);

/* Does to the slice's ledger what a process does that keeps no place. To close the result ends it.
 */
int hold_in_a(int64_t mib);

size_t count_over_limit(void);
size_t count_files(const char *directory);
int64_t limit_of_a(void);
char *read_spec_a(void);
void assert_nothing_is_left(void);
