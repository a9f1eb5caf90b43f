#include "lib/codec/json.h"

#include "lib/base/testing.h"

static json_t *sample(void)
{
    return json_build("{s{ss ss si sf sb sn ss s[sis]}}", "a", "text", "x", "empty", "", "int", 7,
                      "real", 1.5, "yes", 1, "null", "time", "1970-01-01T00:00:02Z", "list", "p", 1,
                      "q");
}

TEST(readers_find_their_type)
{
    auto_json json_t *root = sample();
    auto_free char *copy = json_dup_at(root, "a.text");
    auto_strings struct strings list = {0};

    assert_ptr_equal(json_at(root, ""), root);
    assert_string_equal(copy, "x");
    assert_string_equal(json_text_at(root, "a.empty"), "");
    assert_null(json_dup_at(root, "a.empty"));
    assert_int_equal(json_int_at(root, "a.int", -1), 7);
    assert_true(json_true_at(root, "a.yes"));
    assert_int_equal(json_time_at(root, "a.time"), 2000);

    json_strings_at(root, "a.list", &list);
    auto_json json_t *array = json_from_strings(&list);
    auto_free char *text = json_format(array);
    assert_string_equal(text, "[\"p\",\"q\"]");
}

TEST(anything_else_gives_the_fallback)
{
    auto_free char *long_key = xasprintf("%500s", "");
    const char *const paths[] = {"absent",        "a",        "a.absent", "a.null", "a.real",
                                 "a.text.deeper", "a.list.0", "a..int",   long_key};
    auto_json json_t *root = sample();
    struct strings list = {0};

    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        json_strings_at(root, paths[i], &list);
        assert_row(paths[i], !json_text_at(root, paths[i]) && !json_true_at(root, paths[i]));
        assert_row(paths[i], json_int_at(root, paths[i], -1) == -1);
        assert_row(paths[i], json_time_at(root, paths[i]) == 0 && list.count == 0);
    }
    assert_null(json_at(root, "a.null"));
    assert_null(json_at(NULL, "a"));
}

TEST(text_from_outside_always_becomes_a_string)
{
    static const struct {
        const char *text, *json;
    } cases[] = {{"caf\u00e9", "\"caf\u00e9\""}, {"a\xff\xc3z", "\"a??z\""}, {NULL, "\"\""}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_json json_t *value = json_text(cases[i].text);
        auto_free char *json = json_format(value);
        assert_string_equal(json, cases[i].json);
    }
}

TEST(parsing_keeps_to_its_length_and_says_where_it_failed)
{
    auto_json json_t *value = NULL;
    struct error err;

    assert_int_equal(json_parse("{\n\"a\": ?}", 9, &value, &err), -EBADMSG);
    assert_contains(err.message, "line 2, column 6");
    assert_int_equal(json_parse(NULL, 0, &value, &err), -EBADMSG);
    assert_null(value);
    assert_int_equal(json_parse("[\"a\\u0000\"]rest", 11, &value, &err), 0);
    assert_int_equal(json_string_length(json_array_get(value, 0)), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readers_find_their_type),
        cmocka_unit_test(anything_else_gives_the_fallback),
        cmocka_unit_test(text_from_outside_always_becomes_a_string),
        cmocka_unit_test(parsing_keeps_to_its_length_and_says_where_it_failed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
