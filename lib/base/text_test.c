#include "lib/base/text.h"

#include <errno.h>

#include "lib/base/testing.h"

TEST(comparisons_accept_null)
{
    assert_true(text_equal(NULL, NULL));
    assert_false(text_equal(NULL, ""));
    assert_false(text_equal("a", "ab"));
    assert_true(text_starts_with("abc", "ab") && text_ends_with("abc", "bc"));
    assert_false(text_starts_with("a", "ab") || text_ends_with("c", "bc"));
    assert_false(text_starts_with(NULL, "") || text_ends_with(NULL, ""));
    assert_true(text_empty(NULL) && text_empty("") && !text_empty(" "));
}

TEST(a_copy_ends_between_characters)
{
    static const struct {
        const char *name, *from;
        size_t size;
        const char *copy;
    } cases[] = {
        {"all of it fits", "abc", 4, "abc"},
        {"the NUL needs a byte", "abc", 3, "ab"},
        {"room for the NUL alone", "abc", 1, ""},
        {"NULL is empty", NULL, 4, ""},
        {"a whole character stays", "a\u20acb", 5, "a\u20ac"},
        {"part of one goes", "a\u20ac", 4, "a"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_free char *to = xcalloc(cases[i].size, 1);
        text_copy(to, cases[i].size, cases[i].from);
        assert_row(cases[i].name, text_equal(to, cases[i].copy));
    }
}

TEST(whole_numbers)
{
    static const struct {
        const char *text;
        int result;
        int64_t value;
    } cases[] = {
        {"010", 0, 10},
        {"+5", 0, 5},
        {"9223372036854775807", 0, INT64_MAX},
        {"-9223372036854775808", 0, INT64_MIN},
        {"9223372036854775808", -ERANGE, 0},
        {"", -EINVAL, 0},
        {"-", -EINVAL, 0},
        {" 1", -EINVAL, 0},
        {"1 ", -EINVAL, 0},
        {"1.0", -EINVAL, 0},
        {"0x1", -EINVAL, 0},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        int64_t value = 0;
        assert_row(cases[i].text, text_to_int(cases[i].text, &value) == cases[i].result);
        assert_row(cases[i].text, value == cases[i].value);
    }
}

TEST(a_string_may_be_replaced_by_part_of_itself)
{
    auto_free char *owned = xstrdup("abc");

    text_replace(&owned, owned + 1);
    assert_string_equal(owned, "bc");
}

TEST(a_list_owns_its_strings)
{
    auto_strings struct strings list = {0};
    char word[] = "one";

    assert_false(strings_contain(&list, "one"));
    strings_add(&list, word);
    word[0] = 'x';
    assert_true(strings_contain(&list, "one"));
    assert_false(strings_contain(&list, word));
}

TEST(a_buffer_is_always_terminated)
{
    auto_buffer struct buffer buffer = {0};

    assert_string_equal(buffer_text(&buffer), "");
    for (size_t length = 1; length <= 100; length++) {
        buffer_append(&buffer, "xy", 1);
        assert_int_equal(strlen(buffer.data), length);
    }
    buffer_printf(&buffer, "%d", 42);
    auto_free char *text = buffer_take(&buffer), *nothing = buffer_take(&buffer);
    assert_string_equal(text + 99, "x42");
    assert_string_equal(nothing, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comparisons_accept_null),
        cmocka_unit_test(a_copy_ends_between_characters),
        cmocka_unit_test(whole_numbers),
        cmocka_unit_test(a_string_may_be_replaced_by_part_of_itself),
        cmocka_unit_test(a_list_owns_its_strings),
        cmocka_unit_test(a_buffer_is_always_terminated),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
