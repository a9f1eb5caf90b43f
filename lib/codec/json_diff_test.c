#include "lib/codec/json_diff.h"

#include "lib/base/testing.h"
#include "lib/codec/yaml.h"

static const struct {
    const char *rule, *from, *to, *patch;
} rows[] = {
    {"equal documents need nothing", "{a: [1], b: 2}", "{b: 2, a: [1]}", "[]"},
    {"members come and go", "{a: 1}", "{b: null}",
     "[{op: remove, path: /a}, {op: add, path: /b, value: null}]"},
    {"keys are escaped", "{a/b~c: 1}", "{}", "[{op: remove, path: /a~1b~0c}]"},
    {"elements are edited in place", "[{a: 1}, {a: 2}]", "[{a: 1}, {a: 3}]",
     "[{op: replace, path: /1/a, value: 3}]"},
    {"an array of another length is replaced", "{a: [1]}", "{a: [1, 2]}",
     "[{op: replace, path: /a, value: [1, 2]}]"},
    {"so is a value of another type", "{a: null}", "{a: {}}",
     "[{op: replace, path: /a, value: {}}]"},
};

TEST(the_patch_turns_one_into_the_other)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        auto_json json_t *from = NULL, *to = NULL, *expected = NULL;
        struct error err;

        assert_int_equal(yaml_parse(rows[i].from, strlen(rows[i].from), &from, &err), 0);
        assert_int_equal(yaml_parse(rows[i].to, strlen(rows[i].to), &to, &err), 0);
        assert_int_equal(yaml_parse(rows[i].patch, strlen(rows[i].patch), &expected, &err), 0);

        auto_json json_t *patch = json_diff(from, to);
        assert_row(rows[i].rule, json_equal(patch, expected));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_patch_turns_one_into_the_other)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
