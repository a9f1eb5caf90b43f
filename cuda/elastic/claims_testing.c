#include "cuda/elastic/claims_testing.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "cuda/sim/install/control.h"
#include "lib/base/text.h"
#include "lib/slice/slice.h"

#define SPARE_TENANTS 4

struct lender_terms claims_terms;
static struct lender *lender;
static struct VEC(pid_t) fillers;

/* They are forked before there is a lender, whose locks they would keep alive. */
static struct VEC(struct tenant) spare_tenants;

static char *slice_of(const char *name)
{
    return xasprintf("%s/slice", name);
}

void lender_start(void)
{
    struct error err;
    if ((!lender && lender_new(&lender, &err) < 0) ||
        lender_follow(lender, &claims_terms, &err) < 0)
        fail_msg("%s", err.message);
}

void lender_stop(void)
{
    lender_free(take(lender));
}

void card_inject(const char *fault)
{
    assert_int_equal(control_inject("root", 0, fault, &(struct error){0}), 0);
}

int claims_setup(void **state)
{
    auto_free char *outsider = xasprintf("outsider-mib=%d", CARD_MIB - SMALL_MIB);

    node_setup(state);
    card_inject(outsider);
    for (int i = 0; i < SPARE_TENANTS; i++)
        *vec_add(&spare_tenants) = tenant_on_slice();
    claims_terms = (struct lender_terms){.host_mib = 65536, .deadline_ms = PATIENCE_MS};
    for (int card = 0; card < 2; card++)
        lender_amounts_add(&claims_terms.cards, node_uuid(card), SMALL_MIB);
    return 0;
}

int claims_teardown(void **state)
{
    while (fillers.count > 0)
        filler_kill(fillers.items[0]);
    vec_done(&fillers);
    vec_done(&spare_tenants);
    lender_stop();
    lender_terms_done(&claims_terms);
    return node_teardown(state);
}

static struct lender_claim *find_claim(const char *name)
{
    auto_free char *dir = slice_of(name);
    vec_foreach(claim, &claims_terms.claims)
        if (text_equal(claim->dir, dir))
            return claim;
    return NULL;
}

void claim_set(const char *name, struct claim claim)
{
    struct lender_claim *known = find_claim(name);
    struct slice_limits before = {0};
    struct slice_card cards[2];
    struct error err;

    if (known) {
        assert_int_equal(slice_read_limits(known->dir, &before, &err), 0);
    } else {
        auto_free char *command = xasprintf(
            "mkdir -p %s/slice && ln -s ../../slice/lib ../../slice/driver %s/slice", name, name);
        node_shell(0, command);
        known = vec_add(&claims_terms.claims);
        known->dir = slice_of(name);
    }
    for (int i = 0; i < 2; i++) {
        cards[i] = (struct slice_card){
            .memory_request_mib = claim.request_mib,
            .memory_limit_mib = claim.limit_mib,
            .traits = before.cards[0].traits | (claim.suspendable ? SLICE_SUSPENDS : 0) |
                      (claim.limit_mib > claim.request_mib ? SLICE_SPILLS : 0)};
        text_copy(cards[i].uuid, sizeof cards[i].uuid, node_uuid(i));
    }
    assert_int_equal(slice_write(known->dir, cards, claim.both_cards ? 2 : 1, &err), 0);
    known->priority = claim.priority;
    known->suspend = claim.suspend;
    lender_start();
}

void claim_remove(const char *name)
{
    struct lender_claim *claim = xcheck(find_claim(name));

    free(claim->dir);
    vec_remove(&claims_terms.claims, (size_t)(claim - claims_terms.claims.items));
    lender_start();
}

struct slice_usage claim_usage(const char *name)
{
    auto_free char *dir = slice_of(name);
    struct slice_usage usage = {0};

    assert_int_equal(slice_read_usage(dir, node_uuid(0), &usage, &(struct error){0}), 0);
    return usage;
}

struct lender_verdict claim_verdict(const char *name)
{
    auto_free char *dir = slice_of(name);
    return lender_verdict_on(lender, dir);
}

int64_t claims_held_mib(void)
{
    return lender_held_mib(lender);
}

/* The name is a literal, and so at the same address in the child. */
static int64_t step_enter(int64_t name)
{
    return chdir((const char *)name);
}

struct tenant claim_process(const char *name)
{
    assert_true(spare_tenants.count > 0);
    struct tenant tenant = spare_tenants.items[--spare_tenants.count];
    assert_int_equal(tenant_run(tenant, step_enter, (intptr_t)name), 0);
    return tenant;
}

struct tenant claim_tenant(const char *name)
{
    struct tenant tenant = claim_process(name);
    assert_int_equal(tenant_run(tenant, step_start, 0), 0);
    return tenant;
}

static bool has_printed(pid_t filler, const char *word)
{
    auto_free char *command = xasprintf("cat out.%d 2>/dev/null; true", filler);
    const char *output = node_shell(0, command);
    if (strstr(output, "gpu-elastic:"))
        fail_msg("%s", output);
    return strstr(output, word);
}

pid_t filler_start(const char *name, const char *options)
{
    auto_free char *script =
        xasprintf("exec env GPUPOOL_SLICE=%s/slice LD_LIBRARY_PATH=build/lib/limiter "
                  "build/samples/gpu-elastic --until stop.$$ %s >out.$$ 2>&1",
                  name, options);
    pid_t *pid = vec_add(&fillers);

    assert_int_equal(
        posix_spawnp(pid, "sh", NULL, NULL, (char *[]){"sh", "-c", script, NULL}, environ), 0);
    EVENTUALLY(has_printed(*pid, "ready"));
    return *pid;
}

static void reap(pid_t filler)
{
    assert_int_equal(waitpid(filler, NULL, 0), filler);
    for (size_t i = 0; i < fillers.count; i++)
        if (fillers.items[i] == filler)
            vec_remove(&fillers, i);
}

void filler_finish(pid_t filler)
{
    auto_free char *command = xasprintf("touch stop.%d", filler);

    node_shell(0, command);
    EVENTUALLY(has_printed(filler, "ok: "));
    reap(filler);
}

void filler_kill(pid_t filler)
{
    kill(filler, SIGKILL);
    reap(filler);
}

void process_stop(pid_t child)
{
    siginfo_t info;

    kill(child, SIGSTOP);
    assert_int_equal(waitid(P_PID, (id_t)child, &info, WSTOPPED | WEXITED | WNOWAIT), 0);
    assert_int_equal(info.si_code, CLD_STOPPED);
}

static struct sim_process on_record(pid_t process)
{
    auto_free struct sim_record *record = xnew(struct sim_record);

    assert_true(sim_record_read("root", 0, record));
    return sim_record_process(record, process);
}

int64_t card_held_mib(pid_t process)
{
    return on_record(process).bytes / MIB;
}

int64_t card_kernels(pid_t process)
{
    return on_record(process).kernels;
}

bool tenant_has_answered(struct tenant tenant, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = tenant.socket, .events = POLLIN}, 1, timeout_ms) > 0;
}

static struct {
    CUdeviceptr start, end;
} marked[16];
static size_t marked_count;

int64_t step_mark_mib(int64_t mib)
{
    CUdeviceptr start;
    CUresult result = CALL(cuMemAlloc_v2)(&start, (size_t)(mib * MIB));
    if (result != CUDA_SUCCESS)
        return result;

    marked[marked_count].start = start;
    marked[marked_count].end = start + (size_t)(mib * MIB);
    for (CUdeviceptr at = start; at < marked[marked_count].end; at += 2 * MIB)
        OK(CALL(cuMemcpyHtoD_v2)(at, &at, sizeof at));
    marked_count++;
    return CUDA_SUCCESS;
}

int64_t step_check_marks(int64_t unused)
{
    EXPECT(marked_count > 0, true);
    for (size_t i = 0; i < marked_count; i++) {
        for (CUdeviceptr at = marked[i].start, found = 0; at < marked[i].end; at += 2 * MIB) {
            OK(CALL(cuMemcpyDtoH_v2)(&found, at, sizeof found));
            EXPECT(found, at);
        }
    }
    return unused;
}
