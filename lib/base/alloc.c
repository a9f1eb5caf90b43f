#include "lib/base/alloc.h"

#include <string.h>

void *xcheck(void *pointer)
{
    if (!pointer) {
        (void)fputs("out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *xcalloc(size_t count, size_t size)
{
    return xcheck(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    size_t bytes;
    return xcheck(__builtin_mul_overflow(count, size, &bytes) ? NULL
                                                              : realloc(old, bytes ? bytes : 1));
}

char *xstrdup(const char *text)
{
    return text ? xcheck(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return xcheck(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text;

    return xcheck(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}
