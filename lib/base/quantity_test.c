#include "lib/base/quantity.h"

#include <errno.h>

#include "lib/base/testing.h"

TEST(values)
{
    static const struct {
        const char *text;
        int64_t whole, milli;
    } cases[] = {
        {"0", 0, 0},
        {"-0", 0, 0},
        {"+7", 7, 7000},
        {"007", 7, 7000},
        {"1.", 1, 1000},
        {".5", 1, 500},
        {"3k", 3000, 3000000},
        {"2M", 2000000, 2000000000},
        {"1G", 1000000000, 1000000000000},
        {"1T", 1000000000000, 1000000000000000},
        {"1P", 1000000000000000, 1000000000000000000},
        {"1Ki", 1024, 1024000},
        {"1.5Mi", 1572864, 1572864000},
        {"10Gi", 10737418240, 10737418240000},
        {"1Ti", INT64_C(1) << 40, (INT64_C(1) << 40) * 1000},
        {"1Pi", INT64_C(1) << 50, (INT64_C(1) << 50) * 1000},
        {"1e3", 1000, 1000000},
        {"1E3", 1000, 1000000},
        {"1.5e+2", 150, 150000},
        {"25e-2", 1, 250},
        {"0e2000000000", 0, 0},
        {"1.000000000000000000000000", 1, 1000},
        {"0.000000000000000000000001e24", 1, 1000},
        {"1000000000000000000000000n", 1000000000000000, 1000000000000000000},
        /* Whatever is left over rounds away from zero. */
        {"500m", 1, 500},
        {"1001m", 2, 1001},
        {"-1001m", -2, -1001},
        {"1500u", 1, 2},
        {"1n", 1, 1},
        {"0.1Ki", 103, 102400},
        {"1e-2000000000", 1, 1},
        {"1.000000000000000000000001", 2, 1001},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        int64_t whole = -1, milli = -1;
        assert_row(cases[i].text, quantity_parse(cases[i].text, &whole) == 0);
        assert_row(cases[i].text, quantity_parse_milli(cases[i].text, &milli) == 0);
        assert_row(cases[i].text, whole == cases[i].whole && milli == cases[i].milli);
    }
}

TEST(the_largest_values_fit_and_the_next_do_not_wrap)
{
    static const char *const too_large[] = {"9223372036854775808",
                                            "9223372036854775807.1",
                                            "8Ei",
                                            "-9Ei",
                                            "10E",
                                            "1e19",
                                            "1e2000000000",
                                            "99999999999999999999999999999999999999999Ei"};
    int64_t value;

    assert_int_equal(quantity_parse("9223372036854775807", &value), 0);
    assert_true(value == INT64_MAX);
    assert_int_equal(quantity_parse("7Ei", &value), 0);
    assert_true(value == INT64_C(7) << 60);
    assert_int_equal(quantity_parse("1E", &value), 0);
    assert_int_equal(quantity_parse_milli("1E", &value), -ERANGE);
    for (size_t i = 0; i < ARRAY_SIZE(too_large); i++)
        assert_row(too_large[i], quantity_parse(too_large[i], &value) == -ERANGE);
    assert_true(value == 1000000000000000000);
}

TEST(what_is_no_quantity)
{
    static const char *const texts[] = {
        "",     "-",    ".",     "Gi",  " 1",  "1 ", "1 Gi", "1GB",   "1gi",  "1K",
        "1ki",  "1Gii", "1.2.3", "1,5", "--1", "1e", "1e+",  "1e1.5", "1e3k", "1e99999999999",
        "0x10", "NaN"};
    int64_t value;

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_row(texts[i], quantity_parse(texts[i], &value) == -EINVAL);
    assert_int_equal(quantity_parse(NULL, &value), -EINVAL);
}

TEST(spelling)
{
    static const struct {
        int64_t mib;
        const char *exact, *rounded;
    } cases[] = {
        {0, "0", "0"},
        {640, "640Mi", "640Mi"},
        {1024, "1Gi", "1Gi"},
        {3001, "3001Mi", "2.9Gi"},
        {81920, "80Gi", "80Gi"},
        {1572864, "1536Gi", "1.5Ti"},
        {-2048, "-2Gi", "-2Gi"},
        {INT64_C(1) << 40, "1024Pi", "1024Pi"},
        {INT64_MAX, "9223372036854775807Mi", "8589934592.0Pi"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_string_equal(quantity_from_mib(cases[i].mib).text, cases[i].exact);
        assert_string_equal(quantity_rounded_from_mib(cases[i].mib).text, cases[i].rounded);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values),
        cmocka_unit_test(the_largest_values_fit_and_the_next_do_not_wrap),
        cmocka_unit_test(what_is_no_quantity),
        cmocka_unit_test(spelling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
