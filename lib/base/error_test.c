#include "lib/base/error.h"

#include "lib/base/testing.h"

TEST(context_gathers_in_front_and_the_code_stays)
{
    struct error err;

    errno = EPERM;
    assert_int_equal(error_set(&err, ENOENT, "open %s: %m", "100%s"), -ENOENT);
    assert_int_equal(error_wrap(&err, "load %d", 7), -ENOENT);
    assert_string_equal(err.message, "load 7: open 100%s: No such file or directory");
    assert_int_equal(err.code, ENOENT);
}

TEST(an_error_is_never_a_success)
{
    struct error err;

    assert_int_equal(error_set(&err, 0, "errno was not set"), -EIO);
}

TEST(a_long_message_is_cut_between_characters)
{
    struct error err;

    error_set(&err, EINVAL, "%510s\u20ac", "");
    assert_int_equal(strlen(err.message), 510);
    error_wrap(&err, "first");
    assert_int_equal(strlen(err.message), sizeof err.message - 1);
    assert_memory_equal(err.message, "first: ", 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(context_gathers_in_front_and_the_code_stays),
        cmocka_unit_test(an_error_is_never_a_success),
        cmocka_unit_test(a_long_message_is_cut_between_characters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
