#include "lib/base/hash.h"

#include <stdbool.h>

#include "lib/base/testing.h"

#define KEYS 1000
#define BUCKETS 1024

/* uthash picks a bucket by the low bits, and stops growing for good if that does not spread the
 * keys. Random values fill 638 buckets, give or take 10. */
TEST(numbered_keys_spread_over_the_low_bits_wherever_the_number_stands)
{
    for (int width = 3; width <= 16; width++) {
        bool used[BUCKETS] = {0};
        int count = 0;

        for (int i = 0; i < KEYS; i++) {
            auto_free char *key = xasprintf("%0*d", width, i);
            uint32_t bucket = hash_bytes(key, strlen(key)) % BUCKETS;

            count += !used[bucket];
            used[bucket] = true;
        }
        assert_in_range(count, BUCKETS / 4, BUCKETS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbered_keys_spread_over_the_low_bits_wherever_the_number_stands),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
