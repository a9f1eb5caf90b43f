#include "cuda/sim/install/spec.h"

#include "cuda/sim/install/layout.h"
#include "lib/base/text.h"

static void add_device_node(struct buffer *out, int indent, const char *root, const char *name)
{
    buffer_printf(out, "%*s- hostPath: %s/dev/%s\n", indent, "", root, name);
    buffer_printf(out, "%*s  path: /dev/%s\n", indent, "", name);
}

static void add_mount(struct buffer *out, const char *root, const char *from, const char *to,
                      const char *access)
{
    buffer_printf(out,
                  "  - containerPath: %s\n"
                  "    hostPath: %s%s\n"
                  "    options: [%s, nosuid, nodev, rbind, rprivate]\n",
                  to, root, from, access);
}

static void add_common_edits(struct buffer *out, const char *root)
{
    static const char *const devices[] = LAYOUT_CONTROL_DEVICES;
    static const char *const libraries[] = LAYOUT_LIBRARIES;

    buffer_printf(out, "containerEdits:\n  deviceNodes:\n");
    for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
        add_device_node(out, 2, root, devices[i]);

    buffer_printf(out, "  env:\n  - NVIDIA_VISIBLE_DEVICES=void\n  mounts:\n");
    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
        auto_free char *file =
            xasprintf(LAYOUT_LIBRARY_DIR "/%s." SIM_DRIVER_VERSION, libraries[i]);
        auto_free char *soname = xasprintf(LAYOUT_LIBRARY_DIR "/%s.1", libraries[i]);
        add_mount(out, root, file, file, "ro");
        /* In place of the link that NVIDIA's ldconfig hook would make. */
        add_mount(out, root, file, soname, "ro");
    }
    add_mount(out, root, SIM_STATE_DIR, SIM_STATE_DIR, "rw");
}

static void add_device(struct buffer *out, const char *root, const char *name,
                       const struct sim_card *cards, int64_t count)
{
    buffer_printf(out, "- containerEdits:\n    deviceNodes:\n");
    for (int i = 0; i < count; i++) {
        auto_free char *device = xasprintf("nvidia%d", cards[i].minor);
        add_device_node(out, 4, root, device);
    }
    buffer_printf(out, "  name: \"%s\"\n", name);
}

char *spec_format(const struct sim_node *node, const char *host_root)
{
    struct buffer out = {0};
    buffer_printf(&out, SPEC_SIGNATURE "cdiVersion: 0.5.0\nkind: nvidia.com/gpu\n");
    add_common_edits(&out, host_root);

    buffer_printf(&out, "devices:\n");
    for (int i = 0; i < node->card_count; i++) {
        auto_free char *index = xasprintf("%d", i);
        char uuid[UUID_TEXT_SIZE];
        uuid_format(node->cards[i].uuid, uuid);
        add_device(&out, host_root, index, &node->cards[i], 1);
        add_device(&out, host_root, uuid, &node->cards[i], 1);
    }
    add_device(&out, host_root, "all", node->cards, node->card_count);
    return buffer_take(&out);
}
