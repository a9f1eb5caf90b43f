#include "lib/api/amount_json.h"

#include <inttypes.h>

#include "lib/base/quantity.h"

#define DIGITS "0123456789"
#define SHARE_DECIMALS 4

static char *spell(const json_t *value)
{
    return json_is_string(value) ? xstrdup(json_string_value(value)) : json_format(value);
}

int amount_size_from_json(const json_t *value, int64_t max_mib, int64_t *ret_mib, struct error *err)
{
    auto_free char *text = spell(value);
    int64_t bytes = 0;

    int result = quantity_parse(text, &bytes);
    if (result == -EINVAL || bytes < 0)
        return error_set(err, EINVAL, "\"%.40s\" is not a size, such as 512Mi or 10Gi", text);
    if (result < 0 || bytes > max_mib * MIB)
        return error_set(err, EINVAL, "%.40s is more than %s", text,
                         quantity_from_mib(max_mib).text);
    if (bytes > 0 && bytes < MIB && !text_ends_with(text, "Ki")) {
        if (!text[strspn(text, DIGITS)] || text_ends_with(text, "k"))
            return error_set(err, EINVAL, "%.40s means bytes; write %" PRId64 "Mi", text, bytes);
        return error_set(err, EINVAL, "%.40s is less than 1Mi; give a unit, such as Mi or Gi",
                         text);
    }
    *ret_mib = (bytes + MIB - 1) / MIB;
    return 0;
}

static int share_from_text(const char *text, int64_t *ret_ppm, struct error *err)
{
    size_t whole = strspn(text, DIGITS);
    size_t decimals = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    int length = (int)(whole + (decimals ? decimals + 1 : 0));
    auto_free char *scaled = xasprintf("%.*se%d", length, text, SHARE_DECIMALS);
    int64_t ppm;

    if (whole < 1 || whole > 3 || decimals > SHARE_DECIMALS || !text_equal(text + length, "%") ||
        quantity_parse(scaled, &ppm) < 0 || ppm < 1 || ppm > SHARE_WHOLE_PPM)
        return error_set(err, EINVAL,
                         "\"%.40s\" is not a share above 0%% and at most 100%%, with up to %d "
                         "decimals",
                         text, SHARE_DECIMALS);
    *ret_ppm = ppm;
    return 0;
}

int amount_memory_from_json(const json_t *value, struct memory *ret, struct error *err)
{
    const char *text = json_string_value(value);
    struct memory memory = {0};

    if (text_ends_with(text, "%")
            ? share_from_text(text, &memory.share_ppm, err) < 0
            : amount_size_from_json(value, CLAIM_MAX_MEMORY_MIB, &memory.mib, err) < 0)
        return -err->code;
    if (memory.mib == 0 && memory.share_ppm == 0)
        return error_set(err, EINVAL, "must be at least 1Mi");
    *ret = memory;
    return 0;
}

json_t *amount_memory_to_json(struct memory memory)
{
    if (memory.mib > 0)
        return json_text(quantity_from_mib(memory.mib).text);
    if (memory.share_ppm > 0)
        return xcheck(json_sprintf("%.7g%%", (double)memory.share_ppm * 100 / SHARE_WHOLE_PPM));
    return NULL;
}

int amount_percent_from_json(const json_t *value, int64_t min, int64_t max, int64_t *ret,
                             struct error *err)
{
    auto_free char *text = spell(value);
    auto_free char *number = xstrndup(text, strlen(text) - text_ends_with(text, "%"));
    int64_t percent;

    if (number[strspn(number, DIGITS)] || text_to_int(number, &percent) < 0 || percent < min ||
        percent > max)
        return error_set(err, EINVAL,
                         "\"%.40s\" is not a whole percent from %" PRId64 " to %" PRId64, text, min,
                         max);
    *ret = percent;
    return 0;
}
