#include "cuda/node_testing.h"

/* From a copy, so that it cannot lean on the build. */
#define CHECK "cp -r build/gpu-check folder && LD_LIBRARY_PATH=$PWD/slice/driver folder/gpu-check "

TEST(it_passes_on_the_simulator_and_says_so)
{
    node_shell(0, CHECK "--short --report report");
    const char *report = node_shell(0, "cat report");
    assert_contains(report, "from a SIMULATED driver");
    assert_contains(report, "ok           1000 us as graphs: request 70");
    assert_contains(report, "ok           a steady claim beside that");
    assert_contains(report, "ok           a job is suspended");
    assert_contains(report, "ok           and on the second of two servers");
    assert_contains(report, "ok           a program of nvcc 12");
    assert_contains(report, "UNANSWERED   NVIDIA's runtime");
    assert_contains(report, "\n0 failed");
    node_shell(0, "test $(du -sm folder | cut -f 1) -lt 40");
}

TEST(it_fails_with_no_gpu)
{
    assert_contains(node_shell(1, "rm root/dev/nvidia[01]; " CHECK), "there is no GPU");
}

TEST(it_fails_when_its_programs_do)
{
    /* A Python that finds PyTorch, and cannot import it. */
    node_shell(0, "mkdir broken && printf '#!/bin/sh\\ncase $2 in *find_spec*) ;; *) exit 1; esac' "
                  ">broken/python3 && chmod +x broken/python3");
    const char *output = node_shell(
        1, "cp -r build/gpu-check folder && for name in load ranks elastic move "
           "lookups memory-check tour spread; do ln -sf /bin/false folder/bin/gpu-$name; done; "
           "PATH=$PWD/broken:$PATH " ON_CARD "folder/gpu-check --short");
    assert_contains(output, "FAILED       PyTorch can be imported");
    assert_contains(output, "\n21 failed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(it_passes_on_the_simulator_and_says_so),
        node_test(it_fails_with_no_gpu),
        node_test(it_fails_when_its_programs_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
