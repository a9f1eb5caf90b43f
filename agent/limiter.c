#include "agent/limiter.h"

#include <openssl/evp.h>

#include "lib/base/file.h"
#include "lib/slice/paths.h"

#define MAX_PART_BYTES ((size_t)64 << 20)
#define VERSION_BYTES 8

static const struct part {
    const char *subdirectory, *name;
    mode_t mode;
} parts[] = {
    {LIMITER_LIB_SUBDIR, SLICE_LIBCUDA, 0644},
    {LIMITER_LIB_SUBDIR, SLICE_LIBNVML, 0644},
    {LIMITER_BIN_SUBDIR, LIMITER_SMI, 0755},
    {LIMITER_BIN_SUBDIR, LIMITER_SMI_TWIN, 0755},
};

static int read_part(const char *source, const char *name, struct buffer *ret, struct error *err)
{
    auto_free char *path = xasprintf("%s/%s", source, name);
    return file_read(path, MAX_PART_BYTES, ret, err);
}

int limiter_version(const char *source, char **ret, struct error *err)
{
    auto_buffer struct buffer all = {0}, version = {0};

    buffer_printf(&all, "%s", SLICE_PRELOAD);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        auto_buffer struct buffer content = {0};
        if (read_part(source, parts[i].name, &content, err) < 0)
            return error_wrap(err, "read the limiter");
        buffer_append(&all, content.data, content.length);
    }

    unsigned char digest[EVP_MAX_MD_SIZE];
    if (!EVP_Digest(all.data, all.length, digest, NULL, EVP_sha256(), NULL))
        return error_set(err, ENOTSUP, "OpenSSL cannot compute SHA-256");
    for (size_t i = 0; i < VERSION_BYTES; i++)
        buffer_printf(&version, "%02x", digest[i]);
    *ret = buffer_take(&version);
    return 0;
}

static int ensure_file(const char *directory, const char *name, const char *bytes, size_t length,
                       mode_t mode, struct error *err)
{
    auto_free char *path = xasprintf("%s/%s", directory, name);
    auto_buffer struct buffer present = {0};

    if (file_read(path, length, &present, err) == 0 && present.length == length &&
        memcmp(buffer_text(&present), bytes, length) == 0)
        return 0;
    return file_replace(path, bytes, length, mode, err);
}

static int install_part(const char *source, const char *directory, const struct part *part,
                        struct error *err)
{
    auto_free char *place = xasprintf("%s/%s", directory, part->subdirectory);
    auto_buffer struct buffer content = {0};

    if (file_make_directories(place, 0755, err) < 0 ||
        read_part(source, part->name, &content, err) < 0)
        return -err->code;
    return ensure_file(place, part->name, buffer_text(&content), content.length, part->mode, err);
}

int limiter_install(const char *source, const char *directory, struct error *err)
{
    auto_free char *empty = xasprintf("%s/" LIMITER_EMPTY_SUBDIR, directory);

    if (file_make_directories(empty, 0755, err) < 0 ||
        ensure_file(directory, LIMITER_PRELOAD_FILE, SLICE_PRELOAD, strlen(SLICE_PRELOAD), 0644,
                    err) < 0)
        return error_wrap(err, "install the limiter");

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        if (install_part(source, directory, &parts[i], err) < 0)
            return error_wrap(err, "install the limiter");
    return 0;
}
