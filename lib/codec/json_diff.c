#include "lib/codec/json_diff.h"

static void diff_at(json_t *patch, const char *path, json_t *from, json_t *to);

static char *member_path(const char *path, const char *key)
{
    struct buffer pointer = {0};

    buffer_printf(&pointer, "%s/", path);
    for (; *key; key++) {
        if (*key == '~' || *key == '/')
            buffer_append(&pointer, *key == '~' ? "~0" : "~1", 2);
        else
            buffer_append(&pointer, key, 1);
    }
    return buffer_take(&pointer);
}

static void add_operation(json_t *patch, const char *op, const char *path, json_t *value)
{
    json_array_append_new(patch,
                          json_build("{s:s, s:s, s:O*}", "op", op, "path", path, "value", value));
}

static void diff_objects(json_t *patch, const char *path, json_t *from, json_t *to)
{
    const char *key;
    json_t *value;

    json_object_foreach(from, key, value) {
        auto_free char *member = member_path(path, key);
        json_t *kept = json_object_get(to, key);

        if (kept)
            diff_at(patch, member, value, kept);
        else
            add_operation(patch, "remove", member, NULL);
    }
    json_object_foreach(to, key, value) {
        if (!json_object_get(from, key)) {
            auto_free char *member = member_path(path, key);
            add_operation(patch, "add", member, value);
        }
    }
}

static void diff_at(json_t *patch, const char *path, json_t *from, json_t *to)
{
    if (json_equal(from, to))
        return;
    if (json_is_object(from) && json_is_object(to)) {
        diff_objects(patch, path, from, to);
    } else if (json_array_size(from) > 0 && json_array_size(from) == json_array_size(to)) {
        for (size_t i = 0; i < json_array_size(from); i++) {
            auto_free char *element = xasprintf("%s/%zu", path, i);
            diff_at(patch, element, json_array_get(from, i), json_array_get(to, i));
        }
    } else {
        add_operation(patch, "replace", path, to);
    }
}

json_t *json_diff(json_t *from, json_t *to)
{
    json_t *patch = json_build("[]");

    diff_at(patch, "", from, to);
    return patch;
}
