#include "cuda/node_testing.h"
#include "lib/codec/json.h"

#define PROBE ON_SLICE "build/samples/gpu-probe"

TEST(the_probe_shows_each_slice)
{
    node_limit(3001, 640);
    assert_contains(node_shell(0, PROBE), "3001 MiB total, 2700 MiB free");

    const char *output = node_shell(0, PROBE " --json");
    auto_json json_t *gpus = json_loads(output, 0, NULL);
    assert_int_equal(json_int_at(json_array_get(gpus, 1), "totalMiB", 0), 640);
    assert_string_equal(json_text_at(json_array_get(gpus, 1), "uuid"), node_uuid(1));
}

TEST(the_probe_names_a_refusal)
{
    node_limit(640, 0);
    assert_contains(node_shell(0, PROBE " --allocate 340"), "allocated 340 MiB");
    assert_contains(node_shell(1, PROBE " --allocate 341"), "CUDA_ERROR_OUT_OF_MEMORY");
    assert_contains(node_shell(2, PROBE " --allocate 1Gi"), "no unit");
    assert_contains(node_shell(2, PROBE " --hold 1"), "needs --allocate");
}

TEST(the_check_fails_when_free_memory_cannot_be_had)
{
    node_limit(CARD_MIB + 2, 640);
    assert_contains(node_shell(1, PROBE " --check"), "GPU 0: FAILED");
}

TEST(a_busy_claim_of_640_mib_passes_the_check_and_stops_on_sigterm)
{
    node_limit(640, 0);
    const char *output = node_shell(0, "rm root/dev/nvidia1; mkfifo ready\n" ON_SLICE
                                       "build/samples/gpu-busy >ready &\n"
                                       "read -r line <ready\n" PROBE " --check; checked=$?\n"
                                       "kill $! && wait $! && exit $checked");
    assert_contains(output, "ok: allocated the free 24 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(the_probe_shows_each_slice),
        node_test(the_probe_names_a_refusal),
        node_test(the_check_fails_when_free_memory_cannot_be_had),
        node_test(a_busy_claim_of_640_mib_passes_the_check_and_stops_on_sigterm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
