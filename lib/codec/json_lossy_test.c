#include "lib/codec/json_lossy.h"

#include "lib/base/testing.h"

TEST(only_what_jansson_refuses_is_replaced)
{
    static const struct {
        const char *name, *text, *meaning;
    } cases[] = {
        {"a NUL in a key", "{\"a\\u0000\" :\"b\\u0000\"}", "{\"a\\ufffd\":\"b\\u0000\"}"},
        {"half a pair", "[\"\\ud800x\", \"\\udc00\", \"\\ud800\\u0041\"]",
         "[\"\\ufffdx\", \"\\ufffd\", \"\\ufffdA\"]"},
        {"but not a whole one", "[\"\\ud800\\ud83d\\ude00\"]", "[\"\\ufffd\\ud83d\\ude00\"]"},
        {"stray bytes", "[\"\xff\xc3\xa9\xe2\x82\"]", "[\"\\ufffd\\u00e9\\ufffd\\ufffd\"]"},
        {"an overlong form", "[\"\xc0\x80\"]", "[\"\\ufffd\\ufffd\"]"},
        {"a surrogate in UTF-8", "[\"\xed\xa0\x80\"]", "[\"\\ufffd\\ufffd\\ufffd\"]"},
        {"a huge integer", "[-100000000000000000000, 9223372036854775807]",
         "[-1e20, 9223372036854775807]"},
        {"a huge real", "[1e999, 1.5e3, true]", "[null, 1500.0, true]"},
        {"strings only look like these", "[1e999, \"1e999 \\\" \\\\ud800 [\"]",
         "[null, \"1e999 \\\" \\\\ud800 [\"]"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *text = cases[i].text, *meaning = cases[i].meaning;
        auto_json json_t *value = NULL, *wanted = NULL;
        struct error err;

        assert_row(cases[i].name, json_parse(text, strlen(text), &value, &err) < 0);
        assert_row(cases[i].name, json_parse_lossy(text, strlen(text), &value, &err) == 0);
        assert_row(cases[i].name, json_parse(meaning, strlen(meaning), &wanted, &err) == 0);
        assert_row(cases[i].name, json_equal(value, wanted));
    }
}

TEST(what_lies_too_deep_is_dropped_and_the_rest_kept)
{
    auto_buffer struct buffer text = {0};
    auto_json json_t *value = NULL;
    struct error err;
    int depth = 0;

    for (int i = 0; i < 10000; i++)
        buffer_printf(&text, "{\"in\":");
    buffer_printf(&text, "\"}\"");
    for (int i = 0; i < 10000; i++)
        buffer_printf(&text, ",\"after\":%d}", i);
    assert_int_equal(json_parse_lossy(text.data, text.length, &value, &err), 0);
    assert_int_equal(json_int_at(value, "after", 0), 9999);
    for (const json_t *level = value; level; level = json_at(level, "in"))
        depth++;
    assert_int_equal(depth, JSON_LOSSY_MAX_DEPTH);
}

TEST(a_text_that_is_cut_anywhere_is_still_refused)
{
    static const char text[] = "{\"k\\u0000\":[\"\\ud83d\\ude00\\\\\xf0\x9f\x98\x80\",-1e999,{}]}";

    for (size_t length = 0; length < strlen(text); length++) {
        auto_free char *cut = xcalloc(length, 1);
        json_t *value = NULL;
        struct error err;

        memcpy(cut, text, length);
        assert_int_equal(json_parse_lossy(cut, length, &value, &err), -EBADMSG);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_jansson_refuses_is_replaced),
        cmocka_unit_test(what_lies_too_deep_is_dropped_and_the_rest_kept),
        cmocka_unit_test(a_text_that_is_cut_anywhere_is_still_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
