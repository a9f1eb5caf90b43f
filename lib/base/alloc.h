/* Allocation for daemons and tools, which abort when memory runs out, and scoped cleanup. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Returns `pointer`, or aborts if it is NULL: for other libraries' constructors. */
void *xcheck(void *pointer) __attribute__((returns_nonnull));

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text); /* NULL gives NULL */
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *xvasprintf(const char *format, va_list args)
    __attribute__((format(printf, 1, 0), returns_nonnull));

#define xnew(type) ((type *)xcalloc(1, sizeof(type)))

/* Moves a pointer out of a variable, so that its cleanup does nothing. */
#define take(variable)                         \
    ({                                         \
        __typeof__(variable) taken = variable; \
        (variable) = NULL;                     \
        taken;                                 \
    })

#define auto_cleanup(function) __attribute__((cleanup(function)))
#define auto_free auto_cleanup(cleanup_free)
#define auto_fd auto_cleanup(cleanup_fd)

/* Defines FUNCTIONp, for `auto_cleanup(FUNCTIONp) type variable`. */
#define DEFINE_CLEANUP(type, function)                                                 \
    __attribute__((unused)) static inline void function##p(__typeof__(type) *variable) \
    {                                                                                  \
        if (*variable)                                                                 \
            (void)function(*variable);                                                 \
    }

static inline void cleanup_free(void *variable)
{
    free(*(void **)variable);
}

static inline void cleanup_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
