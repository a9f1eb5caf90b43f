#include "lib/base/log.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/timestamp.h"

static const char *const level_names[] = {"debug", "info", "warn", "error"};
static enum log_level threshold = LOG_LEVEL_INFO;

int log_set_level(const char *name, struct error *err)
{
    for (size_t level = 0; level < ARRAY_SIZE(level_names); level++) {
        if (text_equal(name, level_names[level])) {
            threshold = (enum log_level)level;
            return 0;
        }
    }
    return error_set(err, EINVAL, "log level \"%s\" is not debug, info, warn or error", name);
}

static void append_escaped(struct buffer *line, const char *text)
{
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte == '"' || byte == '\\')
            buffer_printf(line, "\\%c", byte);
        else if (byte < ' ' || byte == 0x7f)
            buffer_printf(line, "\\u%04x", byte);
        else
            buffer_append(line, text, 1);
    }
}

void log_at(enum log_level level, const char *format, ...)
{
    va_list args;

    if (level < threshold)
        return;
    va_start(args, format);
    auto_free char *message = xvasprintf(format, args);
    va_end(args);

    auto_buffer struct buffer line = {0};
    buffer_printf(&line, "time=%s level=%s msg=\"", timestamp_micro(clock_wall_ms()).text,
                  level_names[level]);
    append_escaped(&line, message);
    buffer_printf(&line, "\"\n");
    (void)fwrite(line.data, 1, line.length, stderr);
}
