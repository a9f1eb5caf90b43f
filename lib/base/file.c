#include "lib/base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#define PIECE_BYTES 16384

DEFINE_CLEANUP(FTS *, fts_close)

int file_read(const char *path, size_t max_bytes, struct buffer *ret, struct error *err)
{
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, errno, "open %s: %m", path);
    return file_read_open(fd, path, max_bytes, ret, err);
}

int file_read_open(int fd, const char *name, size_t max_bytes, struct buffer *ret,
                   struct error *err)
{
    auto_buffer struct buffer content = {0};
    char chunk[PIECE_BYTES];
    ssize_t length;
    do {
        length = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (length < 0)
            return error_set(err, errno, "read %s: %m", name);
        if ((size_t)length > max_bytes - content.length)
            return error_set(err, EFBIG, "%s is larger than %zu bytes", name, max_bytes);
        buffer_append(&content, chunk, (size_t)length);
    } while (length > 0);

    *ret = content;
    content = (struct buffer){0};
    return 0;
}

int file_scan(const char *path, file_piece_fn *use, void *data, struct error *err)
{
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    char piece[PIECE_BYTES];
    ssize_t length;

    if (fd < 0)
        return error_set(err, errno, "open %s: %m", path);
    while ((length = TEMP_FAILURE_RETRY(read(fd, piece, sizeof piece))) > 0)
        use(piece, (size_t)length, data);
    return length < 0 ? error_set(err, errno, "read %s: %m", path) : 0;
}

bool file_equal(const char *a, const char *b)
{
    auto_fd int left = open(a, O_RDONLY | O_CLOEXEC), right = open(b, O_RDONLY | O_CLOEXEC);
    char ours[PIECE_BYTES], theirs[PIECE_BYTES];
    ssize_t length;

    if (left < 0 || right < 0)
        return false;
    do {
        length = TEMP_FAILURE_RETRY(read(left, ours, sizeof ours));
        if (length < 0 || TEMP_FAILURE_RETRY(read(right, theirs, sizeof theirs)) != length ||
            memcmp(ours, theirs, (size_t)length) != 0)
            return false;
    } while (length > 0);
    return true;
}

static int write_all(int fd, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes + done, length - done));
        if (written < 0)
            return -errno;
        done += (size_t)written;
    }
    return 0;
}

static int fill(int fd, const char *bytes, size_t length, mode_t mode)
{
    return fchmod(fd, mode) < 0 || write_all(fd, bytes, length) < 0 || fsync(fd) < 0 ? -errno : 0;
}

static int fill_from(int fd, int source, mode_t mode)
{
    char piece[PIECE_BYTES];
    ssize_t length;

    while ((length = TEMP_FAILURE_RETRY(read(source, piece, sizeof piece))) > 0)
        if (write_all(fd, piece, (size_t)length) < 0)
            return -errno;
    return length < 0 ? -errno : fill(fd, NULL, 0, mode);
}

static int open_temporary(const char *path, mode_t mode)
{
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
}

/* `result` is that of filling the temporary file. */
static int put_in_place(int result, const char *temporary, const char *path, struct error *err)
{
    if (result == 0 && rename(temporary, path) < 0)
        result = -errno;
    if (result < 0) {
        unlink(temporary);
        return error_set(err, -result, "write %s: %m", path);
    }
    return 0;
}

int file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct error *err)
{
    auto_free char *temporary = xasprintf("%s.tmp", path);
    auto_fd int fd = open_temporary(temporary, mode);

    return put_in_place(fd < 0 ? -errno : fill(fd, bytes, length, mode), temporary, path, err);
}

int file_copy(const char *source, const char *path, mode_t mode, struct error *err)
{
    auto_fd int from = open(source, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return error_set(err, errno, "open %s: %m", source);

    auto_free char *temporary = xasprintf("%s.tmp", path);
    auto_fd int fd = open_temporary(temporary, mode);
    return put_in_place(fd < 0 ? -errno : fill_from(fd, from, mode), temporary, path, err);
}

int file_rewrite(const char *path, const void *bytes, size_t length, struct error *err)
{
    auto_free char *real = realpath(path, NULL);
    struct stat status;

    if (!real || stat(real, &status) < 0)
        return error_set(err, errno, "write %s: %m", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, ENOTSUP, "write %s: it is not a plain file", path);

    auto_free char *temporary = xasprintf("%s.XXXXXX", real);
    auto_fd int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return error_set(err, errno, "write %s: %m", path);

    bool owned = fchown(fd, status.st_uid, status.st_gid) == 0 || errno == EPERM || errno == EINVAL;
    return put_in_place(owned ? fill(fd, bytes, length, status.st_mode & ACCESSPERMS) : -errno,
                        temporary, real, err);
}

int file_make_directories(const char *path, mode_t mode, struct error *err)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        auto_free char *prefix = xstrndup(path, (size_t)(end - path));
        struct stat status;

        if (stat(prefix, &status) == 0 && S_ISDIR(status.st_mode))
            continue;
        if (mkdir(prefix, mode) < 0 || chmod(prefix, mode) < 0)
            return error_set(err, errno, "create directory %s: %m", prefix);
    }
    return 0;
}

int file_remove_tree(const char *path, struct error *err)
{
    auto_free char *root = xstrdup(path);
    char *const roots[] = {root, NULL};

    auto_cleanup(fts_closep) FTS *tree =
        fts_open(roots, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
    if (!tree)
        return error_set(err, errno, "remove %s: %m", path);

    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_info != FTS_D && remove(entry->fts_accpath) < 0 && errno != ENOENT)
            return error_set(err, errno, "remove %s: %m", entry->fts_path);
    return 0;
}

int file_list(const char *directory, struct strings *ret, struct error *err)
{
    struct dirent **entries;

    int count = scandir(directory, &entries, NULL, alphasort);
    if (count < 0)
        return error_set(err, errno, "list %s: %m", directory);

    for (int i = 0; i < count; i++) {
        if (!text_equal(entries[i]->d_name, ".") && !text_equal(entries[i]->d_name, ".."))
            strings_add(ret, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return 0;
}
