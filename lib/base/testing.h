/* cmocka, with the headers that it needs first, and assertions that name the row that failed. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "lib/base/alloc.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_row(name, condition)               \
    do {                                          \
        if (!(condition))                         \
            fail_msg("%s: %s", name, #condition); \
    } while (0)

#define assert_contains(text, part)                                  \
    do {                                                             \
        const char *whole = text;                                    \
        if (!strstr(whole, part))                                    \
            fail_msg("\"%s\" does not contain \"%s\"", whole, part); \
    } while (0)
