/*
 * Removing a tree that a tenant may still be changing. A walk by path could be led out of it by a
 * link swapped in at the right moment, and a recursive one be exhausted by depth. So this works
 * through descriptors, and lifts nested directories to the top, which no tenant can reach.
 */

#include <dirent.h>

#include "lib/base/alloc.h"
#include "lib/base/random.h"
#include "lib/slice/slice.h"

/* A tenant could otherwise keep one call going for ever. */
#define MAX_ENTRIES 100000

DEFINE_CLEANUP(DIR *, closedir)

static DIR *open_directory(int parent, const char *name)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !directory)
        close(fd);
    return directory;
}

static const char *next_name(DIR *directory, int *budget)
{
    for (const struct dirent *entry; *budget > 0 && (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            --*budget;
            return entry->d_name;
        }
    }
    return NULL;
}

static bool remove_entry(int top, const char *name, int *budget)
{
    if (unlinkat(top, name, 0) == 0)
        return true;
    auto_cleanup(closedirp) DIR *directory = errno == EISDIR ? open_directory(top, name) : NULL;
    if (!directory)
        return errno == ENOENT;

    for (const char *child; (child = next_name(directory, budget));) {
        if (unlinkat(dirfd(directory), child, 0) == 0 || errno == ENOENT)
            continue;
        char lifted[16];
        random_name(lifted, sizeof lifted);
        if (renameat(dirfd(directory), child, top, lifted) < 0 && errno != ENOENT)
            return false;
    }
    return unlinkat(top, name, AT_REMOVEDIR) == 0 || errno == ENOTEMPTY;
}

int slice_remove(const char *dir, struct error *err)
{
    auto_cleanup(closedirp) DIR *top = open_directory(AT_FDCWD, dir);
    if (!top)
        return errno == ENOENT ? 0 : error_set(err, errno, "open %s: %m", dir);

    for (int budget = MAX_ENTRIES; budget > 0; budget--) {
        for (const char *name; (name = next_name(top, &budget));)
            if (!remove_entry(dirfd(top), name, &budget))
                return error_set(err, errno, "remove %s/%s: %m", dir, name);
        if (rmdir(dir) == 0)
            return 0;
        if (errno != ENOTEMPTY)
            return error_set(err, errno, "remove %s: %m", dir);
        rewinddir(top);
    }
    return error_set(err, EAGAIN, "%s holds too many files to remove in one go", dir);
}
