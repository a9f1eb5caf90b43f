#include "lib/slice/grant.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/base/alloc.h"
#include "lib/slice/slice.h"

/* O_NONBLOCK, or a tenant could hold us up with a lease on the file. */
#define OPEN_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

static char *path_of(const char *dir, const char *uuid, const char *suffix)
{
    return xasprintf("%s/" SLICE_LIMITS_SUBDIR "/%s%s", dir, uuid, suffix);
}

static bool is_sound(int fd)
{
    struct slice_grant_page page;
    return pread(fd, &page, sizeof page, 0) == (ssize_t)sizeof page && slice_grant_valid(&page);
}

int grant_create(const char *dir, const char *uuid, struct error *err)
{
    auto_free char *bell = path_of(dir, uuid, SLICE_BELL_SUFFIX);
    if ((mkfifo(bell, 0666) < 0 && errno != EEXIST) || chmod(bell, 0666) < 0)
        return error_set(err, errno, "create %s: %m", bell);

    static const struct slice_grant_page blank = {.magic = SLICE_GRANT_MAGIC,
                                                  .version = SLICE_GRANT_VERSION};
    auto_free char *path = path_of(dir, uuid, SLICE_GRANT_SUFFIX);
    auto_fd int fd = open(path, OPEN_FLAGS | O_CREAT, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0 || (!is_sound(fd) && write(fd, &blank, sizeof blank) < 0))
        return error_set(err, errno, "create %s: %m", path);
    return 0;
}

static int map_page(struct grant *grant, const char *path, struct error *err)
{
    grant->fd = open(path, OPEN_FLAGS);
    if (grant->fd < 0)
        return error_set(err, errno, "open %s: %m", path);
    if (!is_sound(grant->fd))
        return error_set(err, EBADMSG, "%s is damaged", path);

    void *page = mmap(NULL, sizeof *grant->page, PROT_READ | PROT_WRITE, MAP_SHARED, grant->fd, 0);
    if (page == MAP_FAILED)
        return error_set(err, errno, "map %s: %m", path);
    grant->page = page;
    return 0;
}

int grant_open(const char *dir, const char *uuid, struct grant *ret, struct error *err)
{
    auto_free char *path = path_of(dir, uuid, SLICE_GRANT_SUFFIX);
    auto_free char *bell = path_of(dir, uuid, SLICE_BELL_SUFFIX);
    struct grant grant = {.fd = -1, .bell_fd = open(bell, OPEN_FLAGS)};
    if (grant.bell_fd < 0)
        return error_set(err, errno, "open %s: %m", bell);
    if (map_page(&grant, path, err) < 0) {
        grant_close(&grant);
        return -err->code;
    }
    *ret = grant;
    return 0;
}

bool grant_is_current(const struct grant *grant, const char *dir, const char *uuid)
{
    auto_free char *path = path_of(dir, uuid, SLICE_GRANT_SUFFIX);
    struct stat ours, there;
    return fstat(grant->fd, &ours) == 0 && stat(path, &there) == 0 && ours.st_dev == there.st_dev &&
           ours.st_ino == there.st_ino;
}

void grant_close(struct grant *grant)
{
    if (grant->page) {
        if (slice_grant_gate(grant->page->word) != SLICE_GATE_FREE)
            grant_set_gate(grant, SLICE_GATE_UNATTENDED);
        munmap(grant->page, sizeof *grant->page);
    }
    cleanup_fd(&grant->fd);
    cleanup_fd(&grant->bell_fd);
    *grant = (struct grant){.fd = -1, .bell_fd = -1};
}

void grant_hush_bell(const struct grant *grant)
{
    char rings[4096];
    while (read(grant->bell_fd, rings, sizeof rings) < 0 && errno == EINTR)
        continue;
}

static bool is_locked(const struct grant *grant, off_t first, off_t count)
{
    struct flock lock = slice_grant_lock(F_WRLCK, first, count);
    return count > 0 && fcntl(grant->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

struct grant_demand grant_read_demand(const struct grant *grant)
{
    /* A process takes its next lock before it drops the last. So look at one of them twice. */
    struct grant_demand demand = {.waiting = is_locked(grant, SLICE_WAITING_BYTE, 1)};
    demand.working = is_locked(grant, SLICE_WORKING_BYTE(0), SLICE_TURNS);
    if (!demand.waiting && !demand.working)
        demand.waiting = is_locked(grant, SLICE_WAITING_BYTE, 1);

    uint32_t turn = slice_grant_turn(grant->page->word);
    demand.behind =
        demand.working && (is_locked(grant, SLICE_WORKING_BYTE(0), turn) ||
                           is_locked(grant, SLICE_WORKING_BYTE(turn + 1), SLICE_TURNS - turn - 1));
    return demand;
}

bool grant_set_gate(struct grant *grant, enum slice_gate gate)
{
    uint32_t word = grant->page->word;
    if (slice_grant_gate(word) == gate)
        return false;

    uint32_t turn = slice_grant_turn(word) + (gate == SLICE_GATE_OPEN || gate == SLICE_GATE_AJAR);
    grant->page->word = turn << SLICE_GATE_BITS | gate;
    syscall(SYS_futex, &grant->page->word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    return true;
}
