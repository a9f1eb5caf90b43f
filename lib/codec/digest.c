#include "lib/codec/digest.h"

/* FNV-1a. Inline claims are named by it, so it must never change. */
uint64_t digest_text(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t digest_json(const json_t *value)
{
    if (!value)
        return 0;
    auto_free char *text =
        xcheck(json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY));
    return digest_text(text);
}
