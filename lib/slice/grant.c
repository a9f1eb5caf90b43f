#include "lib/slice/grant.h"

#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/slice/page_file.h"
#include "lib/slice/slice.h"

static const struct slice_grant_page new_page = {.magic = SLICE_GRANT_MAGIC,
                                                 .version = SLICE_GRANT_VERSION};
static const struct page_blank blank = {&new_page, sizeof new_page};

static char *path_of(const char *dir, const char *uuid, const char *suffix)
{
    return xasprintf("%s/" SLICE_LIMITS_SUBDIR "/%s%s", dir, uuid, suffix);
}

int grant_create(const char *dir, const char *uuid, struct error *err)
{
    auto_free char *bell = path_of(dir, uuid, SLICE_BELL_SUFFIX);
    auto_free char *path = path_of(dir, uuid, SLICE_GRANT_SUFFIX);
    return page_file_create(path, bell, blank, err);
}

int grant_open(const char *dir, const char *uuid, struct grant *ret, struct error *err)
{
    auto_free char *path = path_of(dir, uuid, SLICE_GRANT_SUFFIX);
    auto_free char *bell = path_of(dir, uuid, SLICE_BELL_SUFFIX);
    struct page_file file;

    if (page_file_open(path, bell, blank, &file, err) < 0)
        return -err->code;
    *ret = (struct grant){file.page, file.fd, file.bell_fd};
    return 0;
}

bool grant_is_current(const struct grant *grant, const char *dir, const char *uuid)
{
    auto_free char *path = path_of(dir, uuid, SLICE_GRANT_SUFFIX);
    return page_file_is_at(grant->fd, path);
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

int64_t grant_read_used_permille(const char *dir, const char *uuid)
{
    auto_free char *path = path_of(dir, uuid, SLICE_GRANT_SUFFIX);
    auto_fd int fd = open(path, PAGE_FILE_FLAGS);
    struct slice_grant_page page;

    if (fd < 0 || read(fd, &page, sizeof page) != (ssize_t)sizeof page || !slice_grant_valid(&page))
        return -1;
    return slice_grant_gate(page.word) > SLICE_GATE_FREE ? page.used_permille : -1;
}

bool grant_set_gate(struct grant *grant, enum slice_gate gate)
{
    uint32_t word = grant->page->word;
    if (slice_grant_gate(word) == gate)
        return false;

    uint32_t turn = slice_grant_turn(word) + (gate == SLICE_GATE_OPEN || gate == SLICE_GATE_AJAR);
    grant->page->word = turn << SLICE_GATE_BITS | gate;
    page_file_wake(&grant->page->word);
    return true;
}
