#include "lib/codec/base64.h"

#include <errno.h>

#include "lib/base/testing.h"

TEST(both_ways)
{
    static const struct {
        const char *bytes;
        size_t length;
        const char *text;
    } cases[] = {
        {"", 0, ""},        {"f", 1, "Zg=="},        {"fo", 2, "Zm8="},
        {"foo", 3, "Zm9v"}, {"foob", 4, "Zm9vYg=="}, {"\xfb\xff\0\0", 4, "+/8AAA=="},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        auto_free char *text = base64_encode(cases[i].bytes, cases[i].length);
        auto_buffer struct buffer bytes = {0};
        assert_string_equal(text, cases[i].text);
        assert_int_equal(base64_decode(text, &bytes), 0);
        assert_int_equal(bytes.length, cases[i].length);
        assert_memory_equal(buffer_text(&bytes), cases[i].bytes, cases[i].length + 1);
    }
}

TEST(decoding_skips_white_space_and_appends_only_on_success)
{
    static const char *const texts[] = {"Z",     "Zg",       "Zg=",    "Z===", "====",
                                        "=",     "Zg==Zg==", "Zm=v",   "Zm9*", "-_8A",
                                        "Zm9v-", "Zm9v----", "Zm9\xff"};
    auto_buffer struct buffer bytes = {0};

    assert_int_equal(base64_decode(" Zm\r\n9v\n", &bytes), 0);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_row(texts[i], base64_decode(texts[i], &bytes) == -EINVAL);
    assert_int_equal(base64_decode(NULL, &bytes), -EINVAL);
    assert_int_equal(base64_decode("Zg==", &bytes), 0);
    assert_string_equal(bytes.data, "foof");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_ways),
        cmocka_unit_test(decoding_skips_white_space_and_appends_only_on_success),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
