#include "agent/kubelet/cdi.h"

#include "lib/base/file.h"

#define KIND "gpupool.io/gpu"
#define DEVICE_NAME "%s.%s"
#define FILE_PREFIX "gpupool.io-gpu_"
#define FILE_NAME FILE_PREFIX "%s.json"

char *cdi_device_id(const char *handle_uid, const char *claim_uid)
{
    return xasprintf(KIND "=" DEVICE_NAME, handle_uid, claim_uid);
}

int cdi_write(const char *directory, const char *handle_uid, json_t *edits, struct error *err)
{
    json_t *devices = json_build("[]");
    auto_json json_t *spec =
        json_build("{s:s, s:s, s:o}", "cdiVersion", "0.6.0", "kind", KIND, "devices", devices);

    const char *claim_uid;
    json_t *claim_edits;
    json_object_foreach(edits, claim_uid, claim_edits) {
        auto_free char *name = xasprintf(DEVICE_NAME, handle_uid, claim_uid);
        json_array_append_new(
            devices, json_build("{s:s, s:O}", "name", name, "containerEdits", claim_edits));
    }

    auto_free char *path = xasprintf("%s/" FILE_NAME, directory, handle_uid);
    auto_free char *text = json_format(spec);
    return file_replace(path, text, strlen(text), 0644, err);
}

int cdi_remove(const char *directory, const char *handle_uid, struct error *err)
{
    auto_free char *path = xasprintf("%s/" FILE_NAME, directory, handle_uid);
    return file_remove_tree(path, err);
}

int cdi_sweep(const char *directory, const struct strings *handle_uids, struct error *err)
{
    auto_strings struct strings names = {0}, wanted = {0};
    if (file_list(directory, &names, err) < 0)
        return -err->code;

    vec_foreach(uid, handle_uids)
        *vec_add(&wanted) = xasprintf(FILE_NAME, *uid);

    vec_foreach(name, &names) {
        if (!text_starts_with(*name, FILE_PREFIX) || strings_contain(&wanted, *name))
            continue;
        auto_free char *path = xasprintf("%s/%s", directory, *name);
        if (file_remove_tree(path, err) < 0)
            return -err->code;
    }
    return 0;
}
