/* One logfmt line on stderr for each message: time=... level=... msg="...". Control characters are
 * escaped, so that a name that a user chose cannot forge a line. Safe from any thread. */
#pragma once

#include "lib/base/error.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARN,
    LOG_LEVEL_ERROR
};

/* Takes "debug", "info", "warn" or "error". Call it before any thread starts. */
int log_set_level(const char *name, struct error *err);

void log_at(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_at(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_at(LOG_LEVEL_ERROR, __VA_ARGS__)
