#include "lib/base/timestamp.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <time.h>

static struct timestamp format(int64_t wall_ms, const char *fraction)
{
    struct timestamp stamp;
    time_t seconds = wall_ms / 1000;
    struct tm fields = {0};

    gmtime_r(&seconds, &fields);
    size_t length = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", &fields);
    (void)snprintf(stamp.text + length, sizeof stamp.text - length, "%sZ", fraction);
    return stamp;
}

struct timestamp timestamp_seconds(int64_t wall_ms)
{
    return format(wall_ms, "");
}

struct timestamp timestamp_micro(int64_t wall_ms)
{
    char fraction[16];

    (void)snprintf(fraction, sizeof fraction, ".%03d000", (int)(wall_ms % 1000));
    return format(wall_ms, fraction);
}

int timestamp_parse(const char *text, int64_t *ret_wall_ms)
{
    struct tm fields = {0}, zone = {0};
    int64_t ms = 0;

    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &fields) : NULL;
    if (!rest)
        return -EINVAL;
    if (*rest == '.')
        for (int64_t weight = 100; isdigit((unsigned char)*++rest); weight /= 10)
            ms += weight * (*rest - '0');
    rest = strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return -EINVAL;
    *ret_wall_ms = (timegm(&fields) - zone.tm_gmtoff) * 1000 + ms;
    return 0;
}
