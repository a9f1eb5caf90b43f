#include "lib/base/backoff.h"

int64_t backoff_ms(int64_t first_ms, int64_t max_ms, int failures)
{
    int64_t wait_ms = first_ms;

    for (; failures > 0 && wait_ms < max_ms; failures--)
        wait_ms *= 2;
    return wait_ms < max_ms ? wait_ms : max_ms;
}
