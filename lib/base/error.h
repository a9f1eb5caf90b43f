/* Errors that gain context on their way up. A function returns 0 or a negative errno and fills its
 * caller's struct error; the caller at the top logs the message, once. */
#pragma once

#include <errno.h>

struct error {
    int code; /* a positive errno */
    char message[512];
};

/* Replaces the error and returns -code. "%m" stands for the text of `code`. */
int error_set(struct error *err, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "context: " before the message, and returns the negative code. */
int error_wrap(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
