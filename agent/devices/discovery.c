#include "agent/devices/discovery.h"

#include <inttypes.h>

#include "agent/devices/driver.h"

enum need {
    REQUIRED,
    OPTIONAL,
    VERSIONED /* optional, and its name ends in the driver's version */
};

static const struct part {
    const char *name;
    enum need need;
} libraries[] = {
    {DRIVER_LIBCUDA, REQUIRED},
    {DRIVER_LIBNVML, REQUIRED},
    {"libnvidia-ptxjitcompiler.so.1", OPTIONAL},
    {"libnvidia-nvvm.so.4", OPTIONAL},
    {"libnvidia-gpucomp.so.", VERSIONED},
    {"libnvidia-opencl.so.1", OPTIONAL},
    {"libnvcuvid.so.1", OPTIONAL},
    {"libnvidia-encode.so.1", OPTIONAL},
};

static const struct part control_nodes[] = {
    {"/dev/nvidiactl", REQUIRED},
    {"/dev/nvidia-uvm", REQUIRED},
    {"/dev/nvidia-uvm-tools", OPTIONAL},
};

static const struct {
    const char *source, *target;
} files[] = {
    {"/usr/bin/nvidia-smi", "/usr/bin/nvidia-smi"},
    {"/bin/nvidia-smi", "/usr/bin/nvidia-smi"},
    {"/etc/OpenCL/vendors/nvidia.icd", "/etc/OpenCL/vendors/nvidia.icd"},
};

/* No hook of ours runs ldconfig, so a library goes where the loader of Debian's family looks
 * unasked, and where Red Hat's does. */
static const char *const loader_directories[] = {"/usr/lib/x86_64-linux-gnu", "/usr/lib64"};

struct discovery {
    const char *host_root;
    const struct survey *survey;
    json_t *edits;
};

static int add_library(const struct discovery *discovery, const struct part *library,
                       struct error *err)
{
    const struct survey *survey = discovery->survey;
    auto_free char *name =
        xasprintf("%s%s", library->name, library->need == VERSIONED ? survey->driver_version : "");
    auto_free char *source = driver_find_library(discovery->host_root, survey->driver_root, name);

    if (!source && library->need == REQUIRED)
        return error_set(err, ENOENT, "the driver in %s has no %s", survey->driver_root, name);
    for (size_t i = 0; source && i < ARRAY_SIZE(loader_directories); i++) {
        auto_free char *target = xasprintf("%s/%s", loader_directories[i], name);
        edits_add_mount(discovery->edits, source, target, MOUNT_READ_ONLY);
    }
    return 0;
}

static int add_node(const struct discovery *discovery, const struct part *node, struct error *err)
{
    auto_free char *source =
        driver_find_file(discovery->host_root, discovery->survey->driver_root, node->name);
    if (!source)
        source = driver_find_file(discovery->host_root, "/", node->name);

    if (!source && node->need == REQUIRED)
        return error_set(err, ENOENT, "the node has no %s; nvidia-modprobe creates it", node->name);
    if (source)
        json_array_append_new(
            json_object_get(discovery->edits, "deviceNodes"),
            json_build("{s:s, s:o}", "path", node->name, "hostPath", json_text(source)));
    return 0;
}

static void add_files(const struct discovery *discovery)
{
    const char *last_target = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        auto_free char *source =
            driver_find_file(discovery->host_root, discovery->survey->driver_root, files[i].source);
        if (!source || text_equal(files[i].target, last_target))
            continue;
        edits_add_mount(discovery->edits, source, files[i].target, MOUNT_READ_ONLY);
        last_target = files[i].target;
    }
}

int discovery_edits(const char *host_root, const struct survey *survey, const struct cards *cards,
                    json_t **ret, struct error *err)
{
    auto_json json_t *edits = edits_new();
    const struct discovery discovery = {host_root, survey, edits};

    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
        if (add_library(&discovery, &libraries[i], err) < 0)
            return -err->code;
    for (size_t i = 0; i < ARRAY_SIZE(control_nodes); i++)
        if (add_node(&discovery, &control_nodes[i], err) < 0)
            return -err->code;
    vec_foreach(card, cards) {
        auto_free char *path = xasprintf("/dev/nvidia%" PRId64, (*card)->minor);
        if (add_node(&discovery, &(struct part){path, REQUIRED}, err) < 0)
            return -err->code;
    }
    add_files(&discovery);
    *ret = take(edits);
    return 0;
}
