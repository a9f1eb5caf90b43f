/* The limiter's only output. */
#pragma once

/*
 * Writes a line to standard error, leaving the program's stdio and errno alone. A format that comes
 * twice running is dropped, since programs retry in loops.
 */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));
