#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/text.h"

int error_set(struct error *err, int code, const char *format, ...)
{
    char message[sizeof err->message + 1]; /* the arguments may point into the old message */
    va_list args;

    code = code > 0 ? code : EIO;
    errno = code;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);

    err->code = code;
    text_copy(err->message, sizeof err->message, message);
    return -code;
}

int error_wrap(struct error *err, const char *format, ...)
{
    char context[sizeof err->message];
    va_list args;

    va_start(args, format);
    (void)vsnprintf(context, sizeof context, format, args);
    va_end(args);
    return error_set(err, err->code, "%s: %s", context, err->message);
}
