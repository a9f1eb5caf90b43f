#include "agent/kit.h"

#include <openssl/evp.h>

#include "lib/base/file.h"

#define VERSION_BYTES 8

DEFINE_CLEANUP(EVP_MD_CTX *, EVP_MD_CTX_free)

void kit_add(struct kit *kit, const char *directory, const char *name, const char *subdirectory)
{
    *vec_add(&kit->parts) =
        (struct kit_part){xasprintf("%s/%s", directory, name), subdirectory, xstrdup(name)};
}

void kit_done(struct kit *kit)
{
    vec_foreach(part, &kit->parts) {
        free(part->source);
        free(part->name);
    }
    vec_done(&kit->parts);
    buffer_done(&kit->preload);
}

struct hash {
    EVP_MD_CTX *context;
    bool sound;
};

static void hash_piece(const char *bytes, size_t length, void *data)
{
    struct hash *hash = data;

    hash->sound = hash->sound && EVP_DigestUpdate(hash->context, bytes, length);
}

int kit_version(const struct kit *kit, char **ret, struct error *err)
{
    auto_cleanup(EVP_MD_CTX_freep) EVP_MD_CTX *context = xcheck(EVP_MD_CTX_new());
    struct hash hash = {context, EVP_DigestInit(context, EVP_sha256())};
    auto_buffer struct buffer version = {0};
    unsigned char digest[EVP_MAX_MD_SIZE];

    hash_piece(buffer_text(&kit->preload), kit->preload.length, &hash);
    vec_foreach(part, &kit->parts)
        if (file_scan(part->source, hash_piece, &hash, err) < 0)
            return -err->code;
    if (!hash.sound || !EVP_DigestFinal(context, digest, NULL))
        return error_set(err, ENOTSUP, "OpenSSL cannot compute SHA-256");
    for (size_t i = 0; i < VERSION_BYTES; i++)
        buffer_printf(&version, "%02x", digest[i]);
    *ret = buffer_take(&version);
    return 0;
}

static int install_preload(const struct buffer *preload, const char *directory, struct error *err)
{
    auto_free char *path = xasprintf("%s/" KIT_PRELOAD_FILE, directory);
    auto_buffer struct buffer present = {0};

    if (file_read(path, preload->length, &present, err) == 0 &&
        text_equal(buffer_text(&present), buffer_text(preload)))
        return 0;
    return file_replace(path, buffer_text(preload), preload->length, 0644, err);
}

static int install_part(const struct kit_part *part, const char *directory, struct error *err)
{
    auto_free char *place = xasprintf("%s/%s", directory, part->subdirectory);
    auto_free char *path = xasprintf("%s/%s", place, part->name);
    mode_t mode = text_equal(part->subdirectory, KIT_BIN_SUBDIR) ? 0755 : 0644;

    if (file_make_directories(place, 0755, err) < 0)
        return -err->code;
    return file_equal(part->source, path) ? 0 : file_copy(part->source, path, mode, err);
}

int kit_install(const struct kit *kit, const char *directory, struct error *err)
{
    auto_free char *empty = xasprintf("%s/" KIT_EMPTY_SUBDIR, directory);

    if (file_make_directories(empty, 0755, err) < 0 ||
        install_preload(&kit->preload, directory, err) < 0)
        return -err->code;
    vec_foreach(part, &kit->parts)
        if (install_part(part, directory, err) < 0)
            return -err->code;
    return 0;
}
