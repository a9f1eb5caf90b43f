#include "lib/base/vec.h"

#include "lib/base/testing.h"

struct numbers VEC(int);

static int digits(const struct numbers *numbers)
{
    int all = 0;

    vec_foreach(number, numbers)
        all = all * 10 + *number;
    return all;
}

static int descending(const void *a, const void *b)
{
    return *(const int *)b - *(const int *)a;
}

TEST(removing_keeps_the_order_and_sorting_sets_it)
{
    struct numbers numbers = {0};

    vec_sort(&numbers, descending);
    assert_int_equal(digits(&numbers), 0);
    for (int i = 1; i <= 6; i++)
        *vec_add(&numbers) = i;
    vec_remove(&numbers, 5);
    vec_remove(&numbers, 2);
    vec_remove(&numbers, 0);
    assert_int_equal(digits(&numbers), 245);
    vec_sort(&numbers, descending);
    assert_int_equal(digits(&numbers), 542);
    vec_done(&numbers);
    assert_int_equal(numbers.count, 0);
}

TEST(a_new_item_is_zero_at_every_size_even_where_one_was_removed)
{
    struct numbers numbers = {0};

    for (int i = 0; i < 100; i++) {
        *vec_add(&numbers) = -1;
        vec_remove(&numbers, numbers.count - 1);
        int *item = vec_add(&numbers);
        assert_int_equal(*item, 0);
        *item = i;
    }
    for (int i = 0; i < 100; i++)
        assert_int_equal(numbers.items[i], i);
    vec_done(&numbers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(removing_keeps_the_order_and_sorting_sets_it),
        cmocka_unit_test(a_new_item_is_zero_at_every_size_even_where_one_was_removed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
