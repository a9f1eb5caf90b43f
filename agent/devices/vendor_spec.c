#include "agent/devices/vendor_spec.h"

#include "agent/devices/driver.h"
#include "agent/devices/host.h"
#include "lib/api/names.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/codec/yaml.h"

#define CARD_NODE "/dev/nvidia"

/* In the order of precedence that runtimes give them. */
static const char *const spec_directories[] = {"/var/run/cdi", "/etc/cdi"};

/* One field of a later version would void our whole spec, so only these are copied. */
static const struct {
    const char *name;
    const char *fields[10];
} lists[] = {
    {"deviceNodes",
     {"path", "hostPath", "type", "major", "minor", "fileMode", "permissions", "uid", "gid"}},
    {"mounts", {"hostPath", "containerPath", "options", "type"}},
    {"hooks", {"hookName", "path", "args", "env", "timeout"}},
};

/* An entry replaces the container's own value, or would have the runtime add other cards. */
static const char *const denied_variables[] = {
    "LD_PRELOAD=", "LD_LIBRARY_PATH=", "NVIDIA_VISIBLE_DEVICES=", "CUDA_MPS_"};

static bool is_allowed_variable(const char *entry)
{
    for (size_t i = 0; i < ARRAY_SIZE(denied_variables); i++)
        if (text_starts_with(entry, denied_variables[i]))
            return false;
    return entry != NULL;
}

/* Through MPS, the clients of one daemon reach each other's memory and all of its cards. */
static bool is_mps_directory(const char *path)
{
    return path && (strstr(path, "/nvidia-mps") || strstr(path, "/nvidia/mps"));
}

static void add_once(json_t *list, json_t *item)
{
    const json_t *other;
    json_each(other, list)
        if (json_equal(other, item))
            return;
    json_array_append(list, item);
}

static void merge(json_t *edits, const json_t *vendor)
{
    json_t *item;
    json_each(item, json_object_get(vendor, "env"))
        if (is_allowed_variable(json_string_value(item)))
            add_once(json_object_get(edits, "env"), item);

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        json_each(item, json_object_get(vendor, lists[i].name)) {
            if (is_mps_directory(json_text_at(item, "hostPath")) ||
                is_mps_directory(json_text_at(item, "containerPath")))
                continue;
            auto_json json_t *copy = json_build("{}");
            for (const char *const *field = lists[i].fields; *field; field++)
                if (json_object_get(item, *field))
                    json_object_set(copy, *field, json_object_get(item, *field));
            add_once(json_object_get(edits, lists[i].name), copy);
        }
    }
}

static bool gives_only(const json_t *device, const struct card *card)
{
    bool found = false;
    const json_t *node;

    json_each(node, json_at(device, "containerEdits.deviceNodes")) {
        const char *path = json_text_at(node, "path");
        int64_t minor;
        if (!text_starts_with(path, CARD_NODE) || text_to_int(path + strlen(CARD_NODE), &minor) < 0)
            continue;
        if (minor != card->minor)
            return false;
        found = true;
    }
    return found;
}

/* A spec may be older than the last boot, which can renumber the cards. Then a device's name, UUID
 * or index, belongs to one card and its node to another; so the node decides. */
static const json_t *find_device(const json_t *spec, const struct card *card)
{
    const json_t *device;
    json_each(device, json_at(spec, "devices"))
        if (gives_only(device, card))
            return device;
    return NULL;
}

json_t *vendor_spec_select(const json_t *spec, const struct cards *cards)
{
    if (!text_equal(json_text_at(spec, "kind"), "nvidia.com/gpu"))
        return NULL;

    auto_json json_t *edits = edits_new();
    merge(edits, json_at(spec, "containerEdits"));
    vec_foreach(card, cards) {
        const json_t *device = find_device(spec, *card);
        if (!device)
            return NULL;
        merge(edits, json_at(device, "containerEdits"));
    }
    return take(edits);
}

static bool driver_is_installed(const char *host_root, const json_t *edits)
{
    const json_t *mount;
    json_each(mount, json_object_get(edits, "mounts")) {
        const char *path = json_text_at(mount, "hostPath");
        if (edits_path_is_library(path, DRIVER_LIBCUDA))
            return host_exists(host_root, path);
    }
    return false;
}

static json_t *try_file(const char *host_root, const char *path, const struct cards *cards)
{
    auto_free char *resolved = host_resolve(host_root, path);
    if (!resolved)
        return NULL;

    auto_free char *seen = xasprintf("%s%s", host_root, resolved);
    auto_json json_t *spec = NULL;
    struct error err;
    if (yaml_load(seen, &spec, &err) < 0) {
        log_warn("skipping a CDI spec: %s", err.message);
        return NULL;
    }

    auto_json json_t *edits = vendor_spec_select(spec, cards);
    if (edits && !driver_is_installed(host_root, edits)) {
        log_warn("skipping the CDI spec %s: the driver that it names is not installed", path);
        return NULL;
    }
    return take(edits);
}

static json_t *try_directory(const char *host_root, const char *directory,
                             const struct cards *cards)
{
    auto_free char *resolved = host_resolve(host_root, directory);
    auto_free char *seen = resolved ? xasprintf("%s%s", host_root, resolved) : NULL;
    auto_strings struct strings names = {0};
    struct error err;

    if (!seen || file_list(seen, &names, &err) < 0)
        return NULL;

    vec_foreach(name, &names) {
        if (text_starts_with(*name, GPUPOOL_DRIVER) ||
            !(text_ends_with(*name, ".yaml") || text_ends_with(*name, ".json")))
            continue;
        auto_free char *path = xasprintf("%s/%s", resolved, *name);
        json_t *edits = try_file(host_root, path, cards);
        if (edits)
            return edits;
    }
    return NULL;
}

json_t *vendor_spec_edits(const char *host_root, const struct cards *cards)
{
    json_t *edits = NULL;
    for (size_t i = 0; !edits && i < ARRAY_SIZE(spec_directories); i++)
        edits = try_directory(host_root, spec_directories[i], cards);
    return edits;
}
