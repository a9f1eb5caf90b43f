#include "cli/replay.h"
#include "lib/base/testing.h"

static struct trace trace_of(const char *nodes, const char *pods)
{
    auto_buffer struct buffer node_text = {0}, pod_text = {0};
    struct trace trace = {0};
    struct error err;

    buffer_printf(&node_text, "cpu_milli,memory_mib,gpu,model\n%s", nodes);
    buffer_printf(&pod_text, "cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n%s", pods);
    assert_int_equal(trace_parse_nodes(&trace, &node_text, &err), 0);
    assert_int_equal(trace_parse_pods(&trace, &pod_text, &err), 0);
    return trace;
}

TEST(what_is_allocated_is_what_fits)
{
    static const struct {
        const char *rule, *nodes, *pods;
        bool spread;
        int64_t allocated;
    } cases[] = {
        {"shares", "9,9,1,A", "0,0,1,470\n0,0,1,470\n0,0,1,470\n0,0,1,60", false, 1000},
        {"compute goes by whole percent", "9,9,1,A", "0,0,1,495\n0,0,1,505", false, 495},
        {"CPU", "9,9,4,A", "5,0,1,1000\n5,0,1,1000\n4,0,1,100", false, 1100},
        {"RAM", "9,9,4,A", "0,5,1,1000\n0,5,1,1000", false, 1000},
        {"a pod with no GPU takes CPU", "9,9,1,A", "5,0,0,0\n5,0,1,1000", false, 0},
        {"elsewhere if it can", "9,9,1,A\n5,9,0,", "5,0,0,0\n5,0,1,1000", false, 1000},
        {"models", "9,9,1,A\n9,9,1,B", "0,0,1,1000,B|C\n0,0,1,1000,B", false, 1000},
        {"one node", "9,9,1,A\n9,9,1,A", "0,0,2,1000", false, 0},
        {"Pack", "9,9,2,A", "0,0,1,100\n0,0,1,100\n0,0,1,1000", false, 1200},
        {"Spread", "9,9,2,A", "0,0,1,100\n0,0,1,100\n0,0,1,1000", true, 200},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_cleanup(trace_done) struct trace trace = trace_of(cases[i].nodes, cases[i].pods);
        auto_cleanup(workload_done) struct workload workload = {0};

        vec_foreach(node, &trace.nodes)
            *vec_add(&workload.nodes) = node;
        vec_foreach(pod, &trace.pods)
            *vec_add(&workload.pods) = pod;
        int64_t allocated = replay(&workload, cases[i].spread).allocated;
        if (allocated != cases[i].allocated)
            fail_msg("%s: %lld allocated", cases[i].rule, (long long)allocated);
    }
}

TEST(a_draw_comes_as_near_to_the_load_as_it_can_without_passing_it)
{
    auto_cleanup(trace_done) struct trace trace =
        trace_of("9,9,2,A", "0,0,1,300\n0,0,1,300\n0,0,1,300\n0,0,1,300");
    static const size_t cases[][3] = {{130, 1, 8}, {60, 1, 4}, {59, 1, 3}, {1, 1, 0}, {130, 3, 26}};
    struct error err;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_cleanup(workload_done) struct workload workload = {0};

        assert_int_equal(
            workload_draw(&trace, (int64_t)cases[i][0], (int64_t)cases[i][1], 1, &workload, &err),
            0);
        assert_int_equal(workload.nodes.count, cases[i][1]);
        assert_int_equal(workload.pods.count, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_allocated_is_what_fits),
        cmocka_unit_test(a_draw_comes_as_near_to_the_load_as_it_can_without_passing_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
