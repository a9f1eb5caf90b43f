#include "lib/base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "lib/base/text.h"

typedef unsigned __int128 wide;

/* digits x 10^exponent x 2^shift */
struct number {
    uint64_t digits;
    int64_t exponent;
    int shift;
};

static const struct suffix {
    const char *text;
    int exponent, shift;
} suffixes[] = {
    {"", 0, 0},    {"n", -9, 0},  {"u", -6, 0},  {"m", -3, 0},  {"k", 3, 0},   {"M", 6, 0},
    {"G", 9, 0},   {"T", 12, 0},  {"P", 15, 0},  {"E", 18, 0},  {"Ki", 0, 10}, {"Mi", 0, 20},
    {"Gi", 0, 30}, {"Ti", 0, 40}, {"Pi", 0, 50}, {"Ei", 0, 60},
};

/* Keeps 19 significant digits, rounded up, which leaves room to shift by 60 bits. Returns the rest
 * of the text, or NULL if it has no digit. */
static const char *read_digits(const char *text, struct number *number)
{
    const uint64_t full = 1000000000000000000;
    bool any = false, fraction = false, dropped = false;

    for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        any = true;
        if (number->digits < full) {
            number->digits = number->digits * 10 + (uint64_t)(*text - '0');
            number->exponent -= fraction;
        } else {
            dropped |= *text != '0';
            number->exponent += !fraction;
        }
    }
    number->digits += dropped;
    return any ? text : NULL;
}

static int read_suffix(const char *text, struct number *number)
{
    int64_t exponent;

    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        if (text_equal(text, suffixes[i].text)) {
            number->exponent += suffixes[i].exponent;
            number->shift = suffixes[i].shift;
            return 0;
        }
    }
    if ((*text != 'e' && *text != 'E') || text_to_int(text + 1, &exponent) < 0 ||
        exponent < INT32_MIN || exponent > INT32_MAX)
        return -EINVAL;
    number->exponent += exponent;
    return 0;
}

static int parse_scaled(const char *text, int scale, int64_t *ret)
{
    struct number number = {.exponent = scale};

    if (!text)
        return -EINVAL;
    const char *suffix = read_digits(text + (*text == '-' || *text == '+'), &number);
    if (!suffix || read_suffix(suffix, &number) < 0)
        return -EINVAL;

    wide value = (wide)number.digits << number.shift;
    for (; number.exponent < 0 && value > 1; number.exponent++)
        value = (value + 9) / 10;
    for (; number.exponent > 0 && value > 0 && value <= INT64_MAX; number.exponent--)
        value *= 10;
    if (value > INT64_MAX)
        return -ERANGE;
    *ret = *text == '-' ? -(int64_t)value : (int64_t)value;
    return 0;
}

int quantity_parse(const char *text, int64_t *ret)
{
    return parse_scaled(text, 0, ret);
}

int quantity_parse_milli(const char *text, int64_t *ret_milli)
{
    return parse_scaled(text, 3, ret_milli);
}

static const char *const units[] = {"Mi", "Gi", "Ti", "Pi"};

struct quantity quantity_from_mib(int64_t mib)
{
    struct quantity quantity;
    size_t unit = 0;

    for (; mib && mib % 1024 == 0 && unit + 1 < ARRAY_SIZE(units); unit++)
        mib /= 1024;
    (void)snprintf(quantity.text, sizeof quantity.text, "%" PRId64 "%s", mib,
                   mib ? units[unit] : "");
    return quantity;
}

struct quantity quantity_rounded_from_mib(int64_t mib)
{
    struct quantity quantity;
    int64_t unit_mib = 1;
    size_t unit = 0;

    for (; mib / unit_mib >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
        unit_mib *= 1024;
    if (mib % unit_mib == 0)
        return quantity_from_mib(mib);
    (void)snprintf(quantity.text, sizeof quantity.text, "%.1f%s", (double)mib / (double)unit_mib,
                   units[unit]);
    return quantity;
}
