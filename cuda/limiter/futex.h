/* Sleeping on a word. Unlike a condition variable it is no cancellation point, and needs no lock.
 */
#pragma once

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MS INT64_C(1000000) /* in nanoseconds */
#define FOREVER INT64_C(-1)

static inline int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* Sleeps while the word is `seen`, and may wake early. False if the time ran out. */
static inline bool futex_wait(const _Atomic uint32_t *word, uint32_t seen, int64_t timeout_ns)
{
    struct timespec timeout = {timeout_ns / (1000 * MS), timeout_ns % (1000 * MS)};
    return syscall(SYS_futex, word, FUTEX_WAIT, seen, timeout_ns == FOREVER ? NULL : &timeout) ==
               0 ||
           errno != ETIMEDOUT;
}

static inline void futex_advance(_Atomic uint32_t *word)
{
    ++*word;
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

static inline void sleep_ns(int64_t duration_ns)
{
    _Atomic uint32_t still = 0;
    futex_wait(&still, 0, duration_ns);
}
