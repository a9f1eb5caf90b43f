#include "cuda/sim/install/install.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "cuda/sim/install/layout.h"
#include "cuda/sim/install/spec.h"
#include "cuda/sim/page.h"
#include "lib/base/file.h"

#define MAX_FILE_BYTES ((size_t)64 << 20)
#define PATH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"

static const char *const libraries[] = LAYOUT_LIBRARIES;

/* The state directory is the first thing that we make, so it marks the root as ours. */
static bool root_is_ours(const char *root)
{
    auto_free char *state = xasprintf("%s" SIM_STATE_DIR, root);
    return access(state, F_OK) == 0;
}

/* An installation that was killed may have made only the state directory's parent. */
static int check_root_is_unused(const char *root, struct error *err)
{
    auto_strings struct strings names = {0};
    if (file_list(root, &names, err) < 0)
        return err->code == ENOENT ? 0 : -err->code;
    vec_foreach(name, &names)
        if (!text_equal(*name, "run"))
            return error_set(err, EEXIST, "%s holds another driver; leaving it alone", root);
    return 0;
}

static int check_specs_are_ours(const char *cdi_dir, struct error *err)
{
    auto_strings struct strings names = {0};
    if (file_list(cdi_dir, &names, err) < 0)
        return err->code == ENOENT ? 0 : -err->code;

    vec_foreach(name, &names) {
        if (!strstr(*name, "nvidia") || text_ends_with(*name, ".tmp"))
            continue;
        auto_free char *path = xasprintf("%s/%s", cdi_dir, *name);
        auto_buffer struct buffer text = {0};
        if (file_read(path, MAX_FILE_BYTES, &text, err) < 0)
            return -err->code;
        if (!text_starts_with(buffer_text(&text), SPEC_SIGNATURE))
            return error_set(err, EEXIST, "%s describes another driver; leaving it alone", path);
    }
    return 0;
}

static int ensure_file(const char *path, const void *bytes, size_t length, mode_t mode,
                       struct error *err)
{
    auto_buffer struct buffer present = {0};
    if (file_read(path, MAX_FILE_BYTES, &present, err) == 0 && present.length == length &&
        memcmp(buffer_text(&present), bytes, length) == 0)
        return 0;
    return file_replace(path, bytes, length, mode, err);
}

/* Many hosts mount /run noexec, and no library loads from there. The GPU Operator mounts too. */
static int prepare_new_root(const char *root, struct error *err)
{
    struct statvfs status;
    if (file_make_directories(root, 0755, err) < 0)
        return -err->code;
    if (statvfs(root, &status) < 0)
        return error_set(err, errno, "examine %s: %m", root);
    if ((status.f_flag & ST_NOEXEC) &&
        mount("gpupool-sim", root, "tmpfs", MS_NOSUID, "mode=755") < 0)
        return error_set(err, errno, "mount a file system that allows libraries at %s: %m", root);
    return 0;
}

static int ensure_directories(const struct installation *where, struct error *err)
{
    static const char *const names[] = {SIM_STATE_DIR, LAYOUT_LIBRARY_DIR, "/dev"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        auto_free char *path = xasprintf("%s%s", where->driver_root, names[i]);
        if (file_make_directories(path, 0755, err) < 0)
            return -err->code;
    }
    return file_make_directories(where->cdi_dir, 0755, err);
}

static int ensure_library(const struct installation *where, const char *name, struct error *err)
{
    auto_free char *source = xasprintf("%s/%s.1", where->library_dir, name);
    auto_free char *path =
        xasprintf("%s" LAYOUT_LIBRARY_DIR "/%s." SIM_DRIVER_VERSION, where->driver_root, name);
    auto_buffer struct buffer content = {0};
    if (file_read(source, MAX_FILE_BYTES, &content, err) < 0)
        return -err->code;
    return ensure_file(path, buffer_text(&content), content.length, 0755, err);
}

static int ensure_link(const struct installation *where, const char *name, struct error *err)
{
    auto_free char *file = xasprintf("%s." SIM_DRIVER_VERSION, name);
    auto_free char *link = xasprintf("%s" LAYOUT_LIBRARY_DIR "/%s.1", where->driver_root, name);
    auto_free char *staged = xasprintf("%s.tmp", link);
    unlink(staged);
    if (symlink(file, staged) < 0 || rename(staged, link) < 0)
        return error_set(err, errno, "link %s: %m", link);
    return 0;
}

/* With the numbers of /dev/null: NVIDIA's own would hand out any real card that the node has. */
static int ensure_device(const struct installation *where, const char *name, struct error *err)
{
    auto_free char *path = xasprintf("%s/dev/%s", where->driver_root, name);
    if ((mknod(path, where->device_type | 0666, makedev(1, 3)) < 0 && errno != EEXIST) ||
        chmod(path, 0666) < 0)
        return error_set(err, errno, "make the device %s: %m", path);
    return 0;
}

static int remove_file(const char *path, struct error *err)
{
    return unlink(path) < 0 && errno != ENOENT ? error_set(err, errno, "remove %s: %m", path) : 0;
}

/* A card's record is never replaced: running processes have their memory in it. */
static int ensure_record(const struct installation *where, const struct sim_card *card,
                         struct error *err)
{
    auto_free char *path = xasprintf("%s" SIM_CARD_FILE, where->driver_root, card->minor);
    auto_free struct sim_page *blank = xcheck(calloc(1, sizeof *blank));
    if (access(path, F_OK) < 0 && file_replace(path, blank, sizeof *blank, 0666, err) < 0)
        return -err->code;

    struct sim_card_file file;
    if (!sim_card_open(where->driver_root, card->minor, O_RDWR, &file))
        return error_set(err, EIO, "%s cannot be opened, or has the wrong size", path);
    file.page->usable_bytes = card->memory_bytes - card->reserved_bytes;
    sim_card_close(&file);
    return 0;
}

/* Withdraws the card if it is NULL. */
static int ensure_card(const struct installation *where, int minor, const struct sim_card *card,
                       struct error *err)
{
    auto_free char *name = xasprintf("nvidia%d", minor);
    if (!card) {
        auto_free char *device = xasprintf("%s/dev/%s", where->driver_root, name);
        return remove_file(device, err);
    }
    if (ensure_record(where, card, err) < 0)
        return -err->code;
    return ensure_device(where, name, err);
}

static int ensure_root(const struct installation *where, const struct sim_node *node,
                       struct error *err)
{
    static const char *const devices[] = LAYOUT_CONTROL_DEVICES;

    int result = ensure_directories(where, err);
    for (size_t i = 0; i < ARRAY_SIZE(devices) && result == 0; i++)
        result = ensure_device(where, devices[i], err);
    for (int minor = 0; minor < SIM_MAX_CARDS && result == 0; minor++)
        result =
            ensure_card(where, minor, minor < node->card_count ? &node->cards[minor] : NULL, err);

    auto_free char *node_file = xasprintf("%s" SIM_NODE_FILE, where->driver_root);
    if (result == 0)
        result = ensure_file(node_file, node, sizeof *node, 0644, err);
    for (size_t i = 0; i < ARRAY_SIZE(libraries) && result == 0; i++)
        result = ensure_library(where, libraries[i], err);
    return result;
}

static int ensure_spec(const struct installation *where, const struct sim_node *node,
                       struct error *err)
{
    auto_free char *path = xasprintf("%s/nvidia.yaml", where->cdi_dir);
    if (node->card_count == 0)
        return remove_file(path, err);
    auto_free char *spec = spec_format(node, where->driver_root);
    return ensure_file(path, spec, strlen(spec), 0644, err);
}

int install_driver(const struct installation *where, const struct sim_node *node, struct error *err)
{
    const char *root = where->driver_root;
    if (root[0] != '/' || root[strspn(root, PATH_CHARACTERS)] != '\0')
        return error_set(err, EINVAL, "the driver root must be a plain absolute path: \"%s\"",
                         root);

    bool ours = root_is_ours(root);
    if (!ours && node->card_count == 0)
        return 0;
    if (check_specs_are_ours(where->cdi_dir, err) < 0)
        return -err->code;
    if (!ours && (check_root_is_unused(root, err) < 0 || prepare_new_root(root, err) < 0))
        return -err->code;
    if (ensure_root(where, node, err) < 0)
        return -err->code;

    /* Whoever finds the spec finds all that it names, and whoever finds a link finds the spec. */
    int result = ensure_spec(where, node, err);
    for (size_t i = 0; i < ARRAY_SIZE(libraries) && result == 0; i++)
        result = ensure_link(where, libraries[i], err);
    return result;
}
