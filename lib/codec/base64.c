#include "lib/codec/base64.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <openssl/evp.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *base64_encode(const void *bytes, size_t length)
{
    char *text = xcheck(length < INT_MAX / 2 ? calloc(length / 3 + 2, 4) : NULL);

    EVP_EncodeBlock((unsigned char *)text, bytes, (int)length);
    return text;
}

int base64_decode(const char *text, struct buffer *out)
{
    auto_buffer struct buffer packed = {0};

    for (const char *at = text; at && *at; at++)
        if (!isspace((unsigned char)*at))
            buffer_append(&packed, at, 1);

    /* OpenSSL reads padding as zeroes wherever it stands, and ignores dashes at the end. */
    const char *digits = buffer_text(&packed), *padding = digits + strspn(digits, alphabet);
    if (!text || packed.length > INT_MAX || strlen(padding) > 2 || padding[strspn(padding, "=")])
        return -EINVAL;

    auto_free unsigned char *bytes = xcalloc(packed.length, 1);
    int length = EVP_DecodeBlock(bytes, (const unsigned char *)digits, (int)packed.length);
    if (length < (int)strlen(padding))
        return -EINVAL;
    buffer_append(out, bytes, (size_t)length - strlen(padding));
    return 0;
}
