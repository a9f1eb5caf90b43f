#include "lib/codec/json_lossy.h"

#include <ctype.h>
#include <math.h>

/* Each function here takes a position in a text that ends with a NUL. Those that copy return the
 * position after what they read. They check no syntax: jansson does that afterwards. */

static const char replacement[] = "\\ufffd";

/* The code unit of a \uXXXX escape, or -1. */
static long escaped_unit(const char *at)
{
    char digits[5] = {0};

    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    for (int i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)at[2 + i]))
            return -1;
        digits[i] = at[2 + i];
    }
    return strtol(digits, NULL, 16);
}

/* The length of one character or escape that jansson accepts, or minus that of one it does not. */
static int measure_escape(const char *at, bool in_key)
{
    long unit = escaped_unit(at);

    if (unit < 0)
        return at[1] ? 2 : 1;
    if (unit >> 10 == 0xd800 >> 10)
        return escaped_unit(at + 6) / 1024 == 0xdc00 >> 10 ? 12 : -6;
    return unit >> 10 == 0xdc00 >> 10 || (unit == 0 && in_key) ? -6 : 6;
}

static int measure_utf8(const char *at)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)at;

    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return -1;
    int length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return -1;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    return code < least[length] || code > 0x10ffff || code >> 11 == 0xd800 >> 11 ? -1 : length;
}

static const char *skip_string(const char *at)
{
    for (at++; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == '"');
}

static const char *copy_string(const char *at, struct buffer *out)
{
    const char *end = skip_string(at);
    bool is_key = end[strspn(end, " \t\r\n")] == ':';

    while (at < end) {
        int length = *at == '\\' ? measure_escape(at, is_key) : measure_utf8(at);
        if (length > 0)
            buffer_append(out, at, (size_t)length);
        else
            buffer_append(out, replacement, strlen(replacement));
        at += abs(length);
    }
    return end;
}

static const char *copy_number(const char *at, struct buffer *out)
{
    size_t length = strspn(at, "+-.0123456789eE");
    auto_free char *number = xstrndup(at, length);
    int64_t integer;

    if (isinf(strtod(number, NULL)))
        buffer_printf(out, "null");
    else
        buffer_printf(out, "%s%s", number, text_to_int(number, &integer) == -ERANGE ? ".0" : "");
    return at + length;
}

static int depth_change(char byte)
{
    return (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
}

static const char *skip_container(const char *at)
{
    int64_t depth = 0;

    do {
        depth += depth_change(*at);
        at = *at == '"' ? skip_string(at) : at + 1;
    } while (*at && depth > 0);
    return at;
}

static void repair(const char *at, struct buffer *out)
{
    for (int64_t depth = 0; *at;) {
        if (*at == '"') {
            at = copy_string(at, out);
        } else if (*at == '-' || isdigit((unsigned char)*at)) {
            at = copy_number(at, out);
        } else if (depth + depth_change(*at) > JSON_LOSSY_MAX_DEPTH) {
            at = skip_container(at);
            buffer_printf(out, "null");
        } else {
            depth += depth_change(*at);
            buffer_append(out, at++, 1);
        }
    }
}

int json_parse_lossy(const char *bytes, size_t length, json_t **ret, struct error *err)
{
    int result = json_parse(bytes, length, ret, err);
    if (result == 0 || length == 0 || memchr(bytes, '\0', length))
        return result;

    auto_free char *text = xstrndup(bytes, length);
    auto_buffer struct buffer repaired = {0};
    repair(text, &repaired);
    return json_parse(repaired.data, repaired.length, ret, err);
}
