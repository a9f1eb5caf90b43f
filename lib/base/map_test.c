#include "lib/base/map.h"

#include "lib/base/testing.h"
#include "lib/base/text.h"

static int one, two;

TEST(put_and_remove_return_what_was_there)
{
    struct map map = {0};

    assert_null(map_get(&map, "a"));
    assert_null(map_put(&map, "a", &one));
    assert_ptr_equal(map_put(&map, "a", &two), &one);
    assert_null(map_put(&map, "", &one));
    assert_null(map_get(&map, NULL));
    assert_int_equal(map_count(&map), 2);
    assert_ptr_equal(map_remove(&map, "a"), &two);
    assert_null(map_remove(&map, "a"));
    assert_ptr_equal(map_get(&map, ""), &one);
    map_done(&map, NULL);
    assert_int_equal(map_count(&map), 0);
}

TEST(iteration_follows_insertion_and_survives_removal)
{
    struct map map = {0};
    char *value;
    int64_t next = 5000, number;

    for (int i = 5000; i > 0; i--) {
        char *key = xasprintf("%d", i);
        map_put(&map, key, key);
    }
    map_foreach(value, cursor, &map) {
        assert_int_equal(text_to_int(cursor.key, &number), 0);
        assert_int_equal(number, next--);
        assert_ptr_equal(map_get(&map, cursor.key), value);
        if (number % 2)
            free(map_remove(&map, cursor.key));
    }
    assert_int_equal(next, 0);
    assert_int_equal(map_count(&map), 2500);
    map_done(&map, free);
}

TEST(a_multimap_keeps_no_empty_key)
{
    struct multimap multimap = {0};

    multimap_add(&multimap, "a", &one);
    multimap_add(&multimap, "a", &two);
    multimap_add(&multimap, "b", &one);
    multimap_remove(&multimap, "absent", &one);
    multimap_remove(&multimap, "b", &two);
    assert_int_equal(multimap_get(&multimap, "b")->count, 1);
    multimap_remove(&multimap, "a", &one);
    assert_ptr_equal(multimap_get(&multimap, "a")->items[0], &two);
    multimap_remove(&multimap, "a", &two);
    assert_int_equal(multimap_get(&multimap, "a")->count, 0);
    assert_int_equal(map_count(&multimap.map), 1);
    multimap_done(&multimap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(put_and_remove_return_what_was_there),
        cmocka_unit_test(iteration_follows_insertion_and_survives_removal),
        cmocka_unit_test(a_multimap_keeps_no_empty_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
