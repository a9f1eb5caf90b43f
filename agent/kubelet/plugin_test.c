/* The messages are spelled out, so that they check our .proto against the kubelet's numbers. */
#include "agent/kubelet/plugin.h"

#include <signal.h>

#include "lib/base/scratch_testing.h"
#include "lib/base/testing.h"
#include "lib/net/grpc.h"
#include "lib/net/grpc_testing.h"

#define REGISTRATION_SOCKET "k/plugins_registry/d-reg.sock"
#define DRA_SOCKET "k/plugins/d/dra.sock"
#define GET_INFO "/pluginregistration.Registration/GetInfo"
#define NOTIFY "/pluginregistration.Registration/NotifyRegistrationStatus"
#define PREPARE "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/NodePrepareResources"
#define UNPREPARE "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/NodeUnprepareResources"

#define BYTES(literal) literal, sizeof(literal) - 1
#define CLAIM(uid) "\012\011\012\001s\022\001" uid "\032\001n" /* of namespace s, named n */

static struct event_base *base;
static struct plugin *plugin;

static void prepare(struct plugin_claim *claim, void *data __attribute__((unused)))
{
    assert_string_equal(claim->namespace, "s");
    assert_string_equal(claim->name, "n");
    plugin_claim_add_device(claim, "x", "i");
    plugin_claim_add_device(claim, "y", "j");
    plugin_claim_answer(claim, text_equal(claim->uid, "g") ? NULL : "no\377");
}

static void unprepare(struct plugin_claim *claim, void *data __attribute__((unused)))
{
    plugin_claim_answer(claim, text_equal(claim->uid, "g") ? NULL : "no");
}

static int setup(void **state __attribute__((unused)))
{
    const struct plugin_config config = {"d", "k", "p", prepare, unprepare, NULL};
    struct error err;

    scratch_write("k/plugins_registry/other", "");
    base = event_base_new();
    return plugin_new(base, &config, &plugin, &err);
}

static int teardown(void **state __attribute__((unused)))
{
    plugin_free(plugin);
    event_base_free(base);
    return access(REGISTRATION_SOCKET, F_OK) == 0;
}

static struct grpc_answer call(const char *socket_path, const char *method, const char *request,
                               size_t length)
{
    struct grpc_client *client = grpc_client_new(base, socket_path);
    struct grpc_answer answer;

    grpc_client_call(client, method, request, length, &answer);
    grpc_client_wait(client, &answer.complete);
    grpc_client_free(client);
    return answer;
}

static void assert_reply(struct grpc_answer answer, const char *expected, size_t length)
{
    assert_int_equal(answer.status, GRPC_OK);
    assert_int_equal(answer.body.length, length + 5);
    assert_memory_equal(answer.body.data + 5, expected, length);
    buffer_done(&answer.body);
}

TEST(it_registers)
{
    assert_reply(call(REGISTRATION_SOCKET, GET_INFO, BYTES("")),
                 BYTES("\012\011DRAPlugin\022\001d\032\024" DRA_SOCKET "\042\014v1.DRAPlugin"));
    assert_false(plugin_registered(plugin));
    assert_reply(call(REGISTRATION_SOCKET, NOTIFY, BYTES("\010\001")), BYTES(""));
    assert_true(plugin_registered(plugin));
    assert_reply(call(REGISTRATION_SOCKET, NOTIFY, BYTES("\022\002no")), BYTES(""));
    assert_false(plugin_registered(plugin));
}

TEST(each_claim_gets_its_devices_or_its_error)
{
    assert_reply(call(DRA_SOCKET, PREPARE, BYTES(CLAIM("g") CLAIM("b"))),
                 BYTES("\012\041\012\001g\022\034"
                       "\012\014\012\001x\022\001p\032\001x\042\001i"
                       "\012\014\012\001y\022\001p\032\001y\042\001j"
                       "\012\012\012\001b\022\005\022\003no?"));
    assert_reply(call(DRA_SOCKET, UNPREPARE, BYTES(CLAIM("g") CLAIM("b"))),
                 BYTES("\012\003\012\001g"
                       "\012\011\012\001b\022\004\012\002no"));
    assert_reply(call(DRA_SOCKET, PREPARE, BYTES("")), BYTES(""));
}

TEST(a_broken_message_is_refused)
{
    assert_int_equal(call(DRA_SOCKET, PREPARE, BYTES("\012\177")).status, GRPC_INVALID_ARGUMENT);
    assert_int_equal(call(REGISTRATION_SOCKET, NOTIFY, BYTES("\022\177")).status,
                     GRPC_INVALID_ARGUMENT);
}

TEST(a_socket_that_is_removed_comes_back)
{
    assert_int_equal(unlink(REGISTRATION_SOCKET), 0);
    event_base_loop(base, EVLOOP_ONCE);
    assert_reply(call(REGISTRATION_SOCKET, NOTIFY, BYTES("\010\001")), BYTES(""));
}

#define plugin_test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        plugin_test(it_registers),
        plugin_test(each_claim_gets_its_devices_or_its_error),
        plugin_test(a_broken_message_is_refused),
        plugin_test(a_socket_that_is_removed_comes_back),
    };
    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
