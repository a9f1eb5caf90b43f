#include "agent/ends.h"

#include "agent/amounts.h"
#include "agent/host_testing.h"
#include "agent/sweep.h"
#include "lib/api/gpunode_json.h"
#include "lib/api/names.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/scratch_testing.h"
#include "lib/codec/base64.h"
#include "lib/codec/yaml.h"
#include "lib/slice/link_page.h"

#define HANDLE(letter) "gpupool-000000000000000" letter
#define KEY_1 "AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
#define KEY_2 "AgAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
#define CLIENT_LINK "n/state/links/c"
#define CLIENT_SPEC "n/cdi/gpupool.io-gpu_c.json"

/* The client c holds a leg that the server s serves. */
#define LEG                                                                                     \
    "assignments: [{claimUID: x, namespace: " NAMESPACE ", claim: x, grant: g, leg: {set: g}, " \
    "gpus: [{uuid: " CARD ", memoryRequestMiB: 100, memoryLimitMiB: 100}], "                    \
    "handles: [{name: " HANDLE("c") ", pod: c, podUID: c}]}]"
#define SERVER                                                      \
    LEG ", remote: {servers: [{slice: x-g, handle: {name: " HANDLE( \
        "s") ", podUID: s}, clients: [%s]}]}"
#define CLIENT                                  \
    "remote: {clients: [{namespace: " NAMESPACE \
    ", handle: {name: " HANDLE("c") ", podUID: c}, %s}]}"
#define READY                                                                                 \
    "key: '%s', servers: [{node: one, address: %s, key: '" KEY_1 "', gpus: [GPU-a, GPU-b]}, " \
    "{node: two, address: 'fd00::2', key: '" KEY_2 "', gpus: [GPU-c]}]"

static struct gpunode *gpunode;
static struct remote_ends report;

static void pass(void)
{
    auto_survey struct survey *survey = fixture_survey(clock_monotonic_ms(), 0);

    remote_ends_done(&report);
    amounts_follow(tenants, &gpunode->assignments);
    ends_follow(tenants, gpunode, &report);
    sweep(tenants, &gpunode->assignments, survey);
}

__attribute__((format(printf, 1, 2))) static void order(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    auto_free char *fields = xvasprintf(format, args);
    va_end(args);
    auto_free char *text = xasprintf("{metadata: {name: n}, spec: {%s}}", fields);
    auto_json json_t *json = NULL;

    assert_done(yaml_parse(text, strlen(text), &json, &err));
    gpunode_free(gpunode);
    gpunode = gpunode_from_json(json);
    ends_adapt_ledger(gpunode);
    pass();
}

static void order_ready(const char *key, const char *address)
{
    auto_free char *fields = xasprintf(READY, key, address);

    order(CLIENT, fields);
}

static int setup(void **state)
{
    host_setup(state);
    scratch_write("n/image/remote/libcuda.so.1", "first");
    scratch_write("n/image/remote/libcudart.so.12", "first");
    scratch_write("n/image/remote/preload", "libcuda.so.1\n");
    scratch_write("n/image/gpupool-server", "first");
    order("%s", "");
    return 0;
}

static int teardown(void **state)
{
    gpunode_free(take(gpunode));
    remote_ends_done(&report);
    return host_teardown(state);
}

static int add_client(void)
{
    auto_record struct record *wanted = fixture_wanted("c");
    int result = ends_add_client(tenants, wanted, "c", &err);

    pass();
    return result;
}

static struct slice_client_page client_page(void)
{
    struct slice_client_page page;

    assert_true(slice_link_read(CLIENT_LINK "/link/" SLICE_CLIENT_FILE, SLICE_CLIENT_MAGIC, &page,
                                sizeof page));
    return page;
}

static struct slice_server_page server_page(void)
{
    struct slice_server_page page;

    assert_true(slice_link_read("n/state/links/s/link/" SLICE_SERVER_FILE, SLICE_SERVER_MAGIC,
                                &page, sizeof page));
    return page;
}

static char *read_file(const char *path)
{
    struct buffer text = {0};

    assert_done(file_read(path, 1 << 20, &text, &err));
    return buffer_take(&text);
}

TEST(a_client_starts_only_once_its_servers_know_its_key)
{
    assert_done(add_client());
    auto_free char *key = xstrdup(report.items->key);
    assert_int_equal(ends_admit_client(tenants, gpunode, "c", &err), -EAGAIN);
    order(CLIENT, "waits: its server is late");
    assert_int_equal(ends_admit_client(tenants, gpunode, "c", &err), -EAGAIN);
    assert_string_equal(err.message, "its server is late");
    order_ready(KEY_1, "10.0.0.1");
    assert_int_equal(ends_admit_client(tenants, gpunode, "c", &err), -EAGAIN);
    assert_int_equal(count_files("n/cdi") + client_page().card_count, 0);

    order_ready(key, "10.0.0.1");
    assert_done(ends_admit_client(tenants, gpunode, "c", &err));
    struct slice_client_page page = client_page();
    assert_int_equal(page.card_count, 3);
    assert_string_equal(page.cards[2].uuid, "GPU-c");
    assert_string_equal(page.servers[page.cards[2].server].host, "fd00::2");
    assert_int_equal(page.servers[1].key.bytes[0], 2);
    auto_free char *private_key = base64_encode(page.private_key.bytes, SLICE_KEY_SIZE);
    assert_string_not_equal(private_key, key);

    auto_free char *spec = read_file(CLIENT_SPEC);
    assert_contains(spec, "\"deviceNodes\":[]");
    assert_contains(spec, CLIENT_LINK "/link\",\"containerPath\":\"" SLICE_LINK_DIR
                                      "\",\"options\":[\"ro\"");
    assert_contains(spec, "/usr/lib64/libcudart.so.12");
    auto_free char *path = xasprintf("n/state/remote/%s/ld.so.preload", tenants->remote_kit);
    auto_free char *preload = read_file(path);
    assert_string_equal(preload, SLICE_LIB_DIR "/libcuda.so.1\n");
}

TEST(a_client_follows_its_servers_and_tells_which_it_has_lost)
{
    assert_done(add_client());
    auto_free char *key = xstrdup(report.items->key);
    order_ready(key, "10.0.0.1");
    scratch_write(CLIENT_LINK "/shared/unreachable.one", "");
    scratch_write(CLIENT_LINK "/shared/unreachable.made-up", "");
    assert_return_code(symlink("/nowhere", CLIENT_LINK "/shared/unreachable.two"), errno);
    order(CLIENT, "waits: a server is down");
    assert_int_equal(client_page().card_count, 3);
    assert_int_equal(report.items->unreachable.count, 2);

    order_ready(key, "not-an-address");
    assert_string_equal(client_page().servers[0].host, "10.0.0.1");
    order_ready(key, "10.0.0.9");
    assert_string_equal(client_page().servers[0].host, "10.0.0.9");
    assert_int_equal(report.items->unreachable.count, 1);
    assert_string_equal(report.items->unreachable.items[0], KEY_2);
    order("%s", "");
    assert_int_equal(client_page().card_count, 0);
}

TEST(a_client_keeps_its_key_and_its_files_through_an_upgrade_and_leaves_nothing)
{
    assert_done(add_client());
    auto_free char *key = xstrdup(report.items->key), *version = xstrdup(tenants->remote_kit);
    order_ready(key, "10.0.0.1");

    scratch_write("n/image/remote/libcuda.so.1", "second");
    host_restart();
    assert_done(add_client());
    assert_done(ends_admit_client(tenants, gpunode, "c", &err));
    assert_string_equal(report.items->key, key);
    assert_string_not_equal(tenants->remote_kit, version);
    auto_free char *spec = read_file(CLIENT_SPEC);
    assert_contains(spec, version);

    scratch_write("n/state/handles/" NAMESPACE "_" HANDLE("c") "_c.json", "{");
    host_restart();
    pass();
    assert_string_equal(report.items->key, key);
    assert_int_equal(count_files("n/state/remote"), 1);

    assert_done(tenants_end(tenants, "c", &err));
    pass();
    assert_int_equal(report.count + count_files("n/cdi") + count_files("n/state/handles") +
                         count_files("n/state/links") + count_files("n/state/remote"),
                     0);
}

TEST(an_image_without_the_libraries_refuses_a_client_and_says_why)
{
    scratch_write("n/image/remote/preload", "../libcuda.so.1\n");
    assert_int_equal(add_client(), -ENOTSUP);
    assert_contains(err.message, "names ../libcuda.so.1, which is not beside it");
    assert_done(file_remove_tree("n/image/remote", &err));
    assert_int_equal(add_client(), -ENOTSUP);
    assert_int_equal(count_files("n/state/handles"), 0);
}

TEST(a_leg_goes_to_its_server_alone_which_lets_in_whom_it_is_told)
{
    auto_record struct record *client = fixture_wanted("c");
    auto_record struct record *server = record_new(SERVER_NAMESPACE, HANDLE("s"), "s");
    auto_survey struct survey *survey = fixture_survey(0, 0);

    order(SERVER, "{key: '" KEY_1 "'}, {key: short}, {key: '" KEY_2 "'}");
    assert_null(record_holder(client, gpunode->assignments.items));
    auto_observation struct observation seen =
        tenants_observe(tenants, &gpunode->assignments, survey);
    assert_done(tenants_admit(tenants, &seen, server, &err));
    auto_free char *spec = read_file("n/cdi/gpupool.io-gpu_s.json");
    assert_contains(spec, "n/state/slices/x-g/limits");
    assert_contains(spec, SERVER_PROGRAM);

    host_restart();
    pass();
    assert_int_equal(server_page().client_count, 2);
    assert_string_equal(report.items->admits.items[1], KEY_2);
    order(SERVER, "{key: '" KEY_2 "'}");
    assert_int_equal(server_page().client_count, 1);
    assert_int_equal(server_page().clients[0].bytes[0], 2);
    order("%s", "");
    assert_int_equal(server_page().client_count + report.items->admits.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_client_starts_only_once_its_servers_know_its_key, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(a_client_follows_its_servers_and_tells_which_it_has_lost,
                                        setup, teardown),
        cmocka_unit_test_setup_teardown(
            a_client_keeps_its_key_and_its_files_through_an_upgrade_and_leaves_nothing, setup,
            teardown),
        cmocka_unit_test_setup_teardown(
            an_image_without_the_libraries_refuses_a_client_and_says_why, setup, teardown),
        cmocka_unit_test_setup_teardown(
            a_leg_goes_to_its_server_alone_which_lets_in_whom_it_is_told, setup, teardown),
    };

    return cmocka_run_group_tests(tests, host_enter_namespace, scratch_leave);
}
