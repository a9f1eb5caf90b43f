/* Who is refused, and what becomes of each end when the other fails. All in a network of its own.
 */

#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "cuda/remote/cuda_calls.h"
#include "cuda/remote/farm_testing.h"
#include "lib/base/clock.h"
#include "lib/base/scratch_testing.h"

#define CONTEXT_MIB 300
#define MOST_SESSIONS 256
#define PROBE REMOTELY "build/samples/gpu-probe"
#define BASE (UINT64_C(0x1800) << 32)

static void set_link(bool up)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = up ? IFF_UP : 0};
    auto_fd int fd = socket(AF_INET, SOCK_DGRAM, 0);

    assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &request), 0);
}

static int enter_network(void **state __attribute__((unused)))
{
    scratch_unshare(CLONE_NEWNET);
    set_link(true);
    return 0;
}

static struct tenant started_on(int device)
{
    struct tenant tenant = farm_tenant();

    assert_int_equal(tenant_run(tenant, step_start, device), 0);
    return tenant;
}

TEST(another_claim_s_key_is_refused_and_so_is_another_claim_s_server)
{
    const struct slice_client_page own = farm_client_page;

    assert_true(keys_generate(&farm_client_page.private_key, &(struct slice_key){0}));
    farm_publish();
    assert_contains(node_shell(1, PROBE), "it refuses this container's key");
    farm_await_log("its key is not one of this claim's");

    farm_client_page = own;
    assert_true(keys_generate(&(struct slice_key){0}, &farm_client_page.servers[1].key));
    farm_publish();
    assert_contains(node_shell(1, PROBE), "does not hold the claim's key");
    assert_string_equal(node_shell(0, "ls client/shared"), "unreachable.b\n");
}

TEST(a_client_with_no_key_or_no_tls_is_refused)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = SSL_new(context);
    auto_fd int keyless = farm_connect(0), plain = farm_connect(0);
    char answer[64];

    SSL_set_fd(ssl, keyless);
    assert_true(SSL_connect(ssl) != 1 || SSL_read(ssl, answer, sizeof answer) <= 0);
    SSL_free(ssl);
    SSL_CTX_free(context);
    assert_true(dprintf(plain, "GET / HTTP/1.1\r\n\r\n") > 0);
    while (read(plain, answer, sizeof answer) > 0)
        continue;
    node_shell(0, PROBE);
}

TEST(when_its_claim_ends_a_client_is_put_out_and_stays_out)
{
    struct tenant tenant = started_on(0);

    farm_server_page.client_count = 0;
    farm_publish();
    farm_await_used_mib(0, 0);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 2), CUDA_ERROR_DEVICE_UNAVAILABLE);
    assert_contains(node_shell(1, PROBE), "the claim has ended");

    farm_client_page.card_count = 0;
    farm_publish();
    assert_contains(node_shell(1, PROBE), "has no GPUs now");
    assert_contains(node_shell(1, "truncate -s 99 client/link/*; " PROBE), "it is damaged");
}

TEST(connections_that_show_no_key_keep_nobody_out)
{
    int idle[40];

    for (size_t i = 0; i < ARRAY_SIZE(idle); i++)
        idle[i] = farm_connect(0);
    node_shell(0, PROBE);
    assert_int_equal(read(idle[0], &(char){0}, 1), 0);
    for (size_t i = 0; i < ARRAY_SIZE(idle); i++)
        close(idle[i]);
}

struct raw {
    struct channel *channel;
    int socket;
};

static void raw_done(struct raw *raw)
{
    channel_free(raw->channel);
    close(raw->socket);
}

static struct raw greet(uint64_t version, struct hello *ret)
{
    struct raw raw;

    raw.channel = farm_dial(0, &raw.socket);
    assert_true(channel_write_hello(raw.channel,
                                    &(struct hello){WIRE_MAGIC, version, version + 1, BASE, 0, 1}));
    assert_true(channel_read_hello(raw.channel, ret));
    return raw;
}

TEST(one_session_too_many_is_closed_until_another_has_gone)
{
    struct raw sessions[MOST_SESSIONS];

    for (size_t i = 0; i < ARRAY_SIZE(sessions); i++)
        sessions[i] = greet(WIRE_VERSION, &(struct hello){0});
    auto_fd int extra = farm_connect(0);
    assert_int_equal(read(extra, &(char){0}, 1), 0);
    farm_await_log("at most 256 sessions");

    for (size_t i = 0; i < ARRAY_SIZE(sessions); i++)
        raw_done(&sessions[i]);
    node_shell(0, "for i in $(seq 100); do " PROBE " && exit; sleep 0.1; done; exit 1");
}

static uint32_t op_of(const char *name)
{
    auto_free char *command = xasprintf("grep ' %s$' build/gen/cuda/remote/ops", name);
    return (uint32_t)strtoul(node_shell(0, command), NULL, 16);
}

/* False if the session ends in place of a reply. */
static bool exchange(const struct raw *raw, struct frame frame, const void *body, uint64_t *ret)
{
    static char rest[WIRE_FRAME_BYTES];
    const struct iovec parts[] = {{&frame, sizeof frame}, {(void *)body, body ? frame.bytes : 0}};

    frame.flags = FRAME_WAITS;
    if (!channel_write(raw->channel, parts, 2))
        return false;
    do
        if (!channel_read(raw->channel, &frame, sizeof frame) ||
            !channel_read(raw->channel, rest, frame.bytes))
            return false;
    while (frame.op != OP_REPLY);
    *ret = frame.subject;
    return true;
}

TEST(versions_are_agreed_and_an_unknown_call_ends_nothing)
{
    struct hello hello;
    uint64_t status;
    auto_cleanup(raw_done) struct raw newer = greet(WIRE_VERSION + 1, &hello);

    assert_int_equal(hello.newest_version, WIRE_VERSION);
    farm_await_log("no version of the wire");

    auto_cleanup(raw_done) struct raw both = greet(WIRE_VERSION, &hello);
    assert_true(exchange(&both, (struct frame){OP_FIRST_CALL + 1, 0, 1}, NULL, &status));
    assert_int_equal(status, STATUS_UNSERVED);
    assert_true(exchange(&both, (struct frame){op_of("cuCtxSynchronize"), 0, 1}, NULL, &status));
    assert_int_equal(status, CUDA_ERROR_NOT_INITIALIZED);
}

TEST(a_malformed_frame_or_a_stale_handle_ends_that_connection_only)
{
    const uint64_t stale = handle_make(KIND_stream, 0, false);
    const struct {
        struct frame frame;
        uint64_t body[3];
        const char *cause;
    } cases[] = {
        {{op_of("cuStreamSynchronize"), 8, 1}, {stale}, "cuStreamSynchronize: it names a handle"},
        {{op_of("cuStreamQuery"), 16, 1}, {0}, "cuStreamQuery: its arguments are malformed"},
        {{op_of("cuEventRecord"), 8, 1}, {0}, "cuEventRecord: its arguments are malformed"},
        {{op_of("cuDeviceGetName"), 24, 1},
         {4, 4096},
         "cuDeviceGetName: its arguments are malformed"},
        {{op_of("start"), 24, 1}, {8, UINT64_MAX, 4}, "start: its arguments are malformed"},
        {{op_of("cuEventCreate"), 16, 1}, {stale}, "it chose a handle that it may not"},
        {{OP_ANSWER, 0, .subject = 7}, {0}, "it answers what was not asked"},
        {{OP_REPLY, 0, 1}, {0}, "a frame makes no sense"},
        {{OP_FIRST_CALL, 0, WIRE_MAX_THREADS + 1}, {0}, "a frame makes no sense"},
        {{OP_FIRST_CALL, WIRE_FRAME_BYTES + 8, 1}, {0}, "an impossible size"},
    };
    struct tenant bystander = started_on(0);

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_cleanup(raw_done) struct raw raw = greet(WIRE_VERSION, &(struct hello){0});
        const void *body = cases[i].frame.bytes <= sizeof cases[i].body ? cases[i].body : NULL;

        node_shell(0, ": >log");
        assert_false(exchange(&raw, cases[i].frame, body, &(uint64_t){0}));
        farm_await_log(cases[i].cause);
        assert_int_equal(tenant_run(bystander, step_allocate_mib, 2), 0);
    }
}

TEST(a_dead_client_s_memory_is_freed)
{
    struct tenant tenant = started_on(1);

    assert_int_equal(tenant_run(tenant, step_allocate_mib, 1000), 0);
    assert_int_equal(node_used_mib(1), CONTEXT_MIB + 1000);
    tenant_kill(tenant);
    farm_await_used_mib(1, 0);
}

static void never_return(void *unused __attribute__((unused)))
{
    for (;;)
        pause();
}

static void ignore(int signal __attribute__((unused)))
{
}

/* With a timer running, as under a profiler. */
static int64_t step_wait_for_ever(int64_t unused)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    ualarm(50000, 50000);
    CUresult result = CALL(cuLaunchHostFunc)(NULL, never_return, NULL) ?: CALL(cuCtxSynchronize)();
    ualarm(0, 0);
    return result + unused;
}

/* Sends without waiting, until that fails. */
static int64_t step_upload_for_ever(int64_t unused)
{
    static char data[MIB];
    CUdeviceptr address;
    CUresult result = CALL(cuMemAlloc_v2)(&address, sizeof data);

    raise(SIGSTOP);
    while (result == CUDA_SUCCESS)
        result = CALL(cuMemcpyHtoDAsync_v2)(address, data, sizeof data, NULL);
    return result + unused;
}

TEST(a_dead_server_fails_its_calls_and_no_other_s)
{
    struct tenant tenant = started_on(0);

    tenant_send(tenant, step_wait_for_ever, 0);
    usleep(100000);
    kill(farm_server(0), SIGKILL);
    assert_int_equal(tenant_receive(tenant), CUDA_ERROR_DEVICE_UNAVAILABLE);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 2), CUDA_ERROR_DEVICE_UNAVAILABLE);
    assert_contains(node_shell(0, "cat reports"), "lost the GPU server on node a");
    assert_string_equal(node_shell(0, "ls client/shared"), "unreachable.a\n");

    assert_int_equal(tenant_run(tenant, step_start, 1), 0);
    assert_int_equal(tenant_run(tenant, step_allocate_mib, 2), 0);
}

TEST(a_cut_link_fails_a_wait_and_a_send_within_ten_seconds_and_frees_the_memory)
{
    struct tenant waiter = started_on(0), sender = started_on(1);

    tenant_send(waiter, step_wait_for_ever, 0);
    tenant_send(sender, step_upload_for_ever, 0);
    assert_int_equal(waitpid(sender.pid, NULL, WUNTRACED), sender.pid);
    set_link(false);
    kill(sender.pid, SIGCONT);

    int64_t cut_ms = clock_monotonic_ms();
    assert_int_equal(tenant_receive(waiter), CUDA_ERROR_DEVICE_UNAVAILABLE);
    assert_int_equal(tenant_receive(sender), CUDA_ERROR_DEVICE_UNAVAILABLE);
    assert_in_range(clock_monotonic_ms() - cut_ms, 0, 10000);
    farm_await_used_mib(0, 0);
    farm_await_used_mib(1, 0);

    set_link(true);
    node_shell(0, "ls client/shared/unreachable.* && " PROBE " && test -z \"$(ls client/shared)\"");
}

TEST(a_long_wait_and_a_stopped_client_are_no_faults_but_a_silent_stranger_is)
{
    struct tenant waiter = started_on(0), stopped = started_on(1);
    auto_fd int stranger = farm_connect(0);

    tenant_send(waiter, step_wait_for_ever, 0);
    kill(stopped.pid, SIGSTOP);
    usleep((WIRE_SILENCE_MS + 1000) * 1000);
    kill(stopped.pid, SIGCONT);
    assert_int_equal(tenant_run(stopped, step_allocate_mib, 2), 0);
    assert_string_equal(node_shell(0, "cat reports"), "");
    farm_await_log("it has not shown a key in time");
    assert_int_equal(read(stranger, &(char){0}, 1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        farm_test(another_claim_s_key_is_refused_and_so_is_another_claim_s_server),
        farm_test(a_client_with_no_key_or_no_tls_is_refused),
        farm_test(when_its_claim_ends_a_client_is_put_out_and_stays_out),
        farm_test(connections_that_show_no_key_keep_nobody_out),
        farm_test(one_session_too_many_is_closed_until_another_has_gone),
        farm_test(versions_are_agreed_and_an_unknown_call_ends_nothing),
        farm_test(a_malformed_frame_or_a_stale_handle_ends_that_connection_only),
        farm_test(a_dead_client_s_memory_is_freed),
        farm_test(a_dead_server_fails_its_calls_and_no_other_s),
        farm_test(a_cut_link_fails_a_wait_and_a_send_within_ten_seconds_and_frees_the_memory),
        farm_test(a_long_wait_and_a_stopped_client_are_no_faults_but_a_silent_stranger_is),
    };
    return cmocka_run_group_tests(tests, enter_network, NULL);
}
