#include "lib/api/link.h"

#include "lib/base/text.h"

static const char *const names[] = {
    [LINK_UNKNOWN] = "?",       [LINK_SYSTEM] = "SYS",        [LINK_NUMA_NODE] = "NODE",
    [LINK_HOST_BRIDGE] = "PHB", [LINK_PCIE_SWITCHES] = "PXB", [LINK_PCIE_SWITCH] = "PIX",
};

int link_speed_of_nvlinks(int count)
{
    return LINK_NVLINK + (count < LINK_MAX_NVLINKS ? count : LINK_MAX_NVLINKS) - 1;
}

enum link link_kind(int speed)
{
    return speed < LINK_NVLINK ? (enum link)speed : LINK_NVLINK;
}

char *links_format(const struct links *links, size_t own)
{
    auto_buffer struct buffer text = {0};
    bool any_known = false;

    for (size_t i = 0; i < links->count; i++) {
        int speed = i == own ? LINK_UNKNOWN : links->items[i];
        const char *gap = i > 0 ? " " : "";

        if (speed >= LINK_NVLINK)
            buffer_printf(&text, "%sNV%d", gap, speed - LINK_NVLINK + 1);
        else
            buffer_printf(&text, "%s%s", gap, i == own ? "X" : names[speed]);
        any_known = any_known || speed != LINK_UNKNOWN;
    }
    return any_known ? xstrdup(buffer_text(&text)) : NULL;
}

static int speed_from_word(const char *word, size_t length)
{
    for (int kind = LINK_SYSTEM; kind < LINK_NVLINK; kind++)
        if (strlen(names[kind]) == length && text_starts_with(word, names[kind]))
            return kind;
    if (!text_starts_with(word, "NV") || length > strlen("NV99") ||
        strspn(word + 2, "0123456789") != length - 2)
        return LINK_UNKNOWN;

    int count = (int)strtol(word + 2, NULL, 10);
    return length > 2 && count > 0 ? link_speed_of_nvlinks(count) : LINK_UNKNOWN;
}

struct links links_parse(const char *text)
{
    struct links links = {0};

    while (text && *(text += strspn(text, " "))) {
        size_t length = strcspn(text, " ");

        *vec_add(&links) = (uint8_t)speed_from_word(text, length);
        text += length;
    }
    return links;
}
