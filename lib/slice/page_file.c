#include "lib/slice/page_file.h"

#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/alloc.h"

static bool is_sound(int fd, struct page_blank blank)
{
    uint64_t header[2];
    return lseek(fd, 0, SEEK_END) >= (off_t)blank.size &&
           pread(fd, header, sizeof header, 0) == (ssize_t)sizeof header &&
           memcmp(header, blank.bytes, sizeof header) == 0;
}

int page_file_create(const char *path, const char *bell, struct page_blank blank, struct error *err)
{
    if ((mkfifo(bell, 0666) < 0 && errno != EEXIST) || chmod(bell, 0666) < 0)
        return error_set(err, errno, "create %s: %m", bell);

    auto_fd int fd = open(path, PAGE_FILE_FLAGS | O_CREAT, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0 ||
        (!is_sound(fd, blank) && pwrite(fd, blank.bytes, blank.size, 0) < 0))
        return error_set(err, errno, "create %s: %m", path);
    return 0;
}

int page_file_open(const char *path, const char *bell, struct page_blank blank,
                   struct page_file *ret, struct error *err)
{
    auto_fd int bell_fd = open(bell, PAGE_FILE_FLAGS);
    if (bell_fd < 0)
        return error_set(err, errno, "open %s: %m", bell);

    auto_fd int fd = open(path, PAGE_FILE_FLAGS);
    if (fd < 0)
        return error_set(err, errno, "open %s: %m", path);
    if (!is_sound(fd, blank))
        return error_set(err, EBADMSG, "%s is damaged", path);

    void *page = mmap(NULL, blank.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return error_set(err, errno, "map %s: %m", path);
    *ret = (struct page_file){page, fd, bell_fd};
    fd = bell_fd = -1;
    return 0;
}

bool page_file_is_at(int fd, const char *path)
{
    struct stat ours, there;
    return fstat(fd, &ours) == 0 && stat(path, &there) == 0 && ours.st_dev == there.st_dev &&
           ours.st_ino == there.st_ino;
}

void page_file_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void bell_hush(int fd)
{
    char rings[4096];
    while (read(fd, rings, sizeof rings) < 0 && errno == EINTR)
        continue;
}
