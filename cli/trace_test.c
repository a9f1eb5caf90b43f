#include "cli/trace.h"
#include "lib/base/testing.h"

#define auto_trace auto_cleanup(trace_done)

static int parse_pods(struct trace *trace, const char *rows, struct error *err)
{
    auto_buffer struct buffer text = {0};

    buffer_printf(&text, "name;cpu_milli;memory_mib;num_gpu;gpu_milli;gpu_spec\n%s", rows);
    return trace_parse_pods(trace, &text, err);
}

TEST(pods_are_read)
{
    auto_trace struct trace trace = {0};
    struct error err;

    assert_int_equal(parse_pods(&trace, "a;4000.0;1024,00;2;470;T4 | Tesla V100|\nb;1;2;0", &err),
                     0);
    const struct trace_pod *pod = trace.pods.items;
    assert_int_equal(trace.pods.count, 2);
    assert_int_equal(pod->millicores, 4000);
    assert_int_equal(pod->memory_mib, 1024);
    assert_int_equal(pod->gpus, 2);
    assert_int_equal(pod->gpu_milli, 470);
    assert_int_equal(pod->models.count, 2);
    assert_string_equal(pod->models.items[0], "T4");
    assert_string_equal(pod->models.items[1], "Tesla V100");
}

TEST(a_bad_row_is_named_with_its_cause)
{
    static const char *const cases[][2] = {
        {"a;1;1;1;1\nb;lots;1;1;1", "line 3: cpu_milli is \"lots\", and must be a whole number"},
        {"a;4.000;1;1;1", "cpu_milli is \"4.000\""},
        {"a;1;1.5;1;1", "memory_mib is \"1.5\""},
        {"a;1;-1;1;1", "memory_mib is \"-1\""},
        {"a;1;99999999999999999999;1;1", "memory_mib is"},
        {"a;1;1;65;1", "num_gpu is \"65\", and must be a whole number from 0 to 64"},
        {"a;1;1;1;1001", "gpu_milli is \"1001\", and must be a whole number from 1 to 1000"},
        {"a;1;1;1;0", "gpu_milli is \"0\""},
        {"a;1;1;1", "gpu_milli is \"\""},
        {"a;1;1;0;500", "line 2: gpu_milli is 500, but num_gpu is 0"},
        {"a;1;1;0;0", "no pod that asks for a GPU"},
        {"", "no pod that asks for a GPU"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_trace struct trace trace = {0};
        struct error err;

        assert_int_equal(parse_pods(&trace, cases[i][0], &err), -EINVAL);
        assert_contains(err.message, cases[i][1]);
    }
}

TEST(nodes_must_have_a_gpu_between_them)
{
    auto_buffer struct buffer text = {0};
    auto_trace struct trace none = {0}, some = {0};
    struct error err;

    buffer_printf(&text, "sn,cpu_milli,memory_mib,gpu,model\na,1000,1024,0,\n");
    assert_int_equal(trace_parse_nodes(&none, &text, &err), -EINVAL);
    assert_contains(err.message, "no node with a GPU");
    buffer_printf(&text, "b,1000,1024,8,T4\n");
    assert_int_equal(trace_parse_nodes(&some, &text, &err), 0);
    assert_int_equal(trace_capacity(&some), 8 * MILLI_PER_GPU);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pods_are_read),
        cmocka_unit_test(a_bad_row_is_named_with_its_cause),
        cmocka_unit_test(nodes_must_have_a_gpu_between_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
