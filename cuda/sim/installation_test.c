#include <sys/stat.h>

#include "cuda/node_testing.h"
#include "cuda/sim/install/description.h"
#include "cuda/sim/install/install.h"
#include "lib/codec/yaml.h"

#define TWO_CARDS "default: {model: A, count: 2, memoryMiB: 1024}"

static struct error err;

static int resolve(const char *yaml, const char *name, struct sim_node *ret)
{
    auto_json json_t *document = NULL;
    assert_int_equal(yaml_parse(yaml, strlen(yaml), &document, &err), 0);
    return description_resolve(document, name, ret, &err);
}

static int install(const char *yaml)
{
    struct sim_node node;
    assert_int_equal(resolve(yaml, "node", &node), 0);
    auto_free char *root = realpath("root", NULL);
    return install_driver(&(struct installation){"build/lib/sim", root, "cdi", S_IFREG}, &node,
                          &err);
}

TEST(a_bad_description_names_its_fault)
{
    static const char *const cases[][2] = {
        {"node: {}", "unknown field \"node\""},
        {"nodes: {n: {count: 1, memory: 1}}", "nodes.n: unknown field \"memory\""},
        {"default: {count: 65}", "count must be"},
        {"default: {count: 1, memoryMiB: 1}", "model must"},
        {"default: {count: 1, model: A, memoryMiB: 80Gi}", "memoryMiB must be"},
        {"default: {count: 1, model: A, memoryMiB: 8, reservedMiB: 8}", "reservedMiB must be"},
        {"default: {count: 2, model: A, memoryMiB: 8, nvlinks: [[0, 2]]}", "from 0 to 1"},
        {"default: {count: 2, model: A, memoryMiB: 8, nvlinks: [0, 1]}", "two or more"},
        {"default: {count: 2, model: A, memoryMiB: 8, pcieSwitches: 1}",
         "pcieSwitches must be a list"},
        {"default: {count: 2, model: A, memoryMiB: 8, numaNodes: 3}", "from 1 to 2"},
        {"default: {count: 2, model: A, memoryMiB: 8, nvswitchLinks: 19}", "from 0 to 18"},
        {"default: {count: 2, model: A, memoryMiB: 8, nvswitchLinks: 1, nvlinks: [[0, 1]]}",
         "nvlinks must be left out"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_row(cases[i][0], resolve(cases[i][0], "n", &(struct sim_node){0}) == -EINVAL);
        assert_contains(err.message, cases[i][1]);
    }
}

TEST(a_node_gets_its_own_description_or_the_default_and_its_own_uuids)
{
    const char *yaml = TWO_CARDS "\nnodes: {a.b: {count: 0}}";
    struct sim_node nodes[4];
    const char *const names[] = {"a.b", "c", "c", "d"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_int_equal(resolve(yaml, names[i], &nodes[i]), 0);
    assert_int_equal(nodes[0].card_count, 0);
    assert_int_equal(nodes[1].card_count, 2);
    assert_memory_equal(nodes[1].cards[0].uuid, nodes[2].cards[0].uuid, UUID_BYTES);
    assert_memory_not_equal(nodes[1].cards[0].uuid, nodes[1].cards[1].uuid, UUID_BYTES);
    assert_memory_not_equal(nodes[1].cards[0].uuid, nodes[3].cards[0].uuid, UUID_BYTES);
}

TEST(installing_again_disturbs_nothing)
{
    const char *inodes = "find root cdi -type f ! -name node.v1 ! -name nvidia.yaml -printf '%i\n'";
    struct tenant tenant = tenant_on_card();
    assert_int_equal(tenant_run(tenant, step_start, 0), 0);
    auto_free char *before = xstrdup(node_shell(0, inodes));
    assert_int_equal(install(TWO_CARDS), 0);
    assert_string_equal(node_shell(0, inodes), before);
    assert_int_equal(node_used_mib(0), 300);
}

TEST(the_spec_names_each_card_twice_and_only_files_that_exist)
{
    auto_json json_t *spec = NULL;
    assert_int_equal(yaml_load("cdi/nvidia.yaml", &spec, &err), 0);
    json_t *devices = json_at(spec, "devices");
    assert_string_equal(json_text_at(json_array_get(devices, 2), "name"), "1");
    assert_string_equal(json_text_at(json_array_get(devices, 3), "name"), node_uuid(1));
    assert_contains(node_shell(0, "ls -d $(sed -n 's/.*hostPath: //p' cdi/nvidia.yaml)"),
                    "nvidia1");

    assert_int_equal(install("default: null"), 0);
    assert_string_equal(node_shell(0, "ls cdi; ls root/dev | tr -cd 0-9"), "");
}

TEST(another_driver_is_left_alone)
{
    node_shell(0, "rm -r root/* cdi/*; echo 'kind: nvidia.com/gpu' >cdi/nvidia.json");
    assert_int_equal(install(TWO_CARDS), -EEXIST);
    node_shell(0, "rm cdi/*; mkdir root/usr");
    assert_int_equal(install(TWO_CARDS), -EEXIST);
    assert_string_equal(node_shell(0, "find root cdi"), "root\nroot/usr\ncdi\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(a_bad_description_names_its_fault),
        node_test(a_node_gets_its_own_description_or_the_default_and_its_own_uuids),
        node_test(installing_again_disturbs_nothing),
        node_test(the_spec_names_each_card_twice_and_only_files_that_exist),
        node_test(another_driver_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
