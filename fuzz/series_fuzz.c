/* JSON objects one after another, on their way to an array and back. */
#include "cli/manifest_series.h"
#include "fuzz/harness.h"

void fuzz_target(const char *bytes, size_t length)
{
    auto_buffer struct buffer text = {0}, back = {0};
    struct error err;

    buffer_append(&text, bytes, length);
    if (series_to_array(&text, &err) <= 0) {
        PROPERTY(text.length == length && memcmp(buffer_text(&text), bytes, length) == 0);
        return;
    }

    auto_json json_t *array = json_loadb(text.data, text.length, 0, NULL);
    PROPERTY(json_array_size(array) >= 2);
    if (series_from_array(&text, "", &back, &err) == 0)
        PROPERTY(back.length == length && memcmp(back.data, bytes, length) == 0);
}
