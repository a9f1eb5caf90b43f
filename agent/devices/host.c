#include "agent/devices/host.h"

#include <errno.h>
#include <limits.h>

#include "lib/base/text.h"

#define MAX_LINKS 40

struct walk {
    const char *root;
    struct buffer done; /* holds no link */
    int links;
};

static bool walk_path(struct walk *walk, const char *path);

static void walk_truncate(struct walk *walk, size_t length)
{
    walk->done.length = length;
    buffer_append(&walk->done, "", 0);
}

static bool walk_name(struct walk *walk, const char *name)
{
    if (text_equal(name, "."))
        return true;
    if (text_equal(name, "..")) {
        const char *done = buffer_text(&walk->done), *slash = strrchr(done, '/');
        walk_truncate(walk, slash ? (size_t)(slash - done) : 0);
        return true;
    }

    auto_free char *seen = xasprintf("%s%s/%s", walk->root, buffer_text(&walk->done), name);
    auto_free char *target = xcalloc(PATH_MAX, 1);
    if (readlink(seen, target, PATH_MAX - 1) >= 0)
        return ++walk->links <= MAX_LINKS && walk_path(walk, target);
    if (errno != EINVAL)
        return false;
    buffer_printf(&walk->done, "/%s", name);
    return true;
}

static bool walk_path(struct walk *walk, const char *path)
{
    auto_free char *names = xstrdup(path);
    char *rest = names;

    if (path[0] == '/')
        walk_truncate(walk, 0);
    for (const char *name; (name = strsep(&rest, "/"));)
        if (*name && !walk_name(walk, name))
            return false;
    return true;
}

char *host_resolve(const char *root, const char *path)
{
    struct walk walk = {.root = root};
    bool found = walk_path(&walk, path);
    auto_free char *resolved = buffer_take(&walk.done);

    if (!found)
        return NULL;
    return xstrdup(*resolved ? resolved : "/");
}

bool host_exists(const char *root, const char *path)
{
    auto_free char *resolved = host_resolve(root, path);
    return resolved != NULL;
}
