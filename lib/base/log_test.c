#include "lib/base/log.h"

#include "lib/base/capture_testing.h"
#include "lib/base/testing.h"

TEST(no_message_can_forge_a_line_or_a_field)
{
    static const struct {
        const char *message, *ending;
    } cases[] = {
        {"plain caf\u00e9", " level=warn msg=\"plain caf\u00e9\"\n"},
        {"a\" level=error \\", " msg=\"a\\\" level=error \\\\\"\n"},
        {"a\r\ntime=0", " msg=\"a\\u000d\\u000atime=0\"\n"},
        {"\033[2J\177", " msg=\"\\u001b[2J\\u007f\"\n"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        capture_begin(stderr);
        log_warn("%s", cases[i].message);
        auto_free char *line = capture_end();
        assert_memory_equal(line, "time=", 5);
        assert_contains(line, cases[i].ending);
        assert_string_equal(strchr(line, '\n'), "\n");
    }
}

TEST(the_level_hides_what_is_below_it)
{
    struct error err;

    assert_int_equal(log_set_level("warn", &err), 0);
    assert_int_equal(log_set_level("DEBUG", &err), -EINVAL);
    capture_begin(stderr);
    log_debug("hidden");
    log_info("hidden");
    log_warn("shown");
    log_error("shown");
    auto_free char *lines = capture_end();
    assert_null(strstr(lines, "hidden"));
    assert_contains(lines, "level=warn");
    assert_contains(lines, "level=error");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_message_can_forge_a_line_or_a_field),
        cmocka_unit_test(the_level_hides_what_is_below_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
