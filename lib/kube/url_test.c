#include "lib/kube/url.h"

#include "lib/base/testing.h"

TEST(paths)
{
    static const struct kube_resource pods = {"v1", "pods"}, pools = {"gpupool.io/v1", "gpupools"};
    static const struct {
        const char *name;
        struct kube_request request;
        const char *path; /* NULL: refused */
    } cases[] = {
        {"the core group", {.resource = &pods}, "/api/v1/pods"},
        {"another group", {.resource = &pools, .name = "a"}, "/apis/gpupool.io/v1/gpupools/a"},
        {"every part",
         {.resource = &pods,
          .namespace = "n",
          .name = "a",
          .subresource = "status",
          .query = "x=1"},
         "/api/v1/namespaces/n/pods/a/status?x=1"},
        {"a name starts no query",
         {.resource = &pods, .name = "a?b #\n\xc3"},
         "/api/v1/pods/a%3Fb%20%23%0A%C3"},
        {"an empty name is not all objects", {.resource = &pods, .name = ""}, NULL},
        {"nor an empty namespace all of them", {.resource = &pods, .namespace = ""}, NULL},
        {"a name cannot climb", {.resource = &pods, .name = ".."}, NULL},
        {"nor descend", {.resource = &pods, .name = "a/exec"}, NULL},
        {"nor do so in disguise", {.resource = &pods, .name = "a%2Fexec"}, NULL},
        {"a subresource is not a name", {.resource = &pods, .subresource = "status"}, NULL},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_buffer struct buffer url = {0};
        struct error err;
        int result = url_append_path(&url, &cases[i].request, &err);
        assert_row(cases[i].name, result == (cases[i].path ? 0 : -EINVAL));
        assert_row(cases[i].name, text_equal(url.data, cases[i].path));
    }
}

TEST(parameters_are_escaped_and_empty_ones_left_out)
{
    auto_buffer struct buffer query = {0};

    url_add_parameter(&query, "none", NULL);
    url_add_parameter(&query, "selector", "a!=b,c in (d)");
    url_add_parameter(&query, "empty", "");
    url_add_parameter(&query, "continue", "x+/&=");
    assert_string_equal(query.data, "selector=a%21%3Db%2Cc%20in%20%28d%29&continue=x%2B%2F%26%3D");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths),
        cmocka_unit_test(parameters_are_escaped_and_empty_ones_left_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
