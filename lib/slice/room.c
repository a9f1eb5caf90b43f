#include "lib/slice/room.h"

#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/slice/page_file.h"
#include "lib/slice/slice.h"

static const struct slice_room_page new_page = {
    .magic = SLICE_ROOM_MAGIC,
    .version = SLICE_ROOM_VERSION,
    .rooms = {[0 ... SLICE_MAX_CARDS - 1] = {SLICE_ROOM_ANY, SLICE_ROOM_ANY, SLICE_ROOM_ANY}},
};
static const struct page_blank blank = {&new_page, sizeof new_page};

static char *path_of(const char *dir, const char *name)
{
    return xasprintf("%s/" SLICE_LIMITS_SUBDIR "/%s", dir, name);
}

int room_create(const char *dir, struct error *err)
{
    auto_free char *bell = path_of(dir, SLICE_ROOM_BELL);
    auto_free char *path = path_of(dir, SLICE_ROOM_FILE);
    return page_file_create(path, bell, blank, err);
}

int room_open(const char *dir, struct room *ret, struct error *err)
{
    auto_free char *bell = path_of(dir, SLICE_ROOM_BELL);
    auto_free char *path = path_of(dir, SLICE_ROOM_FILE);
    struct page_file file;

    if (page_file_open(path, bell, blank, &file, err) < 0)
        return -err->code;
    *ret = (struct room){file.page, file.fd, file.bell_fd};
    return 0;
}

void room_close(struct room *room)
{
    if (!room->page)
        return;
    munmap(room->page, sizeof *room->page);
    close(room->fd);
    close(room->bell_fd);
    *room = (struct room){0};
}

/* A read lock, since a tenant could stand in the way of any other. */
int room_attend(const struct room *room, struct error *err)
{
    struct flock lock = slice_room_lock(F_RDLCK);
    if (fcntl(room->fd, F_OFD_SETLK, &lock) < 0)
        return error_set(err, errno, "lock " SLICE_ROOM_FILE ": %m");
    return 0;
}

bool room_is_current(const struct room *room, const char *dir)
{
    auto_free char *path = path_of(dir, SLICE_ROOM_FILE);
    return room->page ? page_file_is_at(room->fd, path) : access(path, F_OK) < 0;
}

void room_announce(const struct room *room)
{
    room->page->word++;
    page_file_wake(&room->page->word);
}

const char *room_fault_text(enum slice_fault fault)
{
    static const char *const texts[] = {
        [SLICE_FAULT_MANAGED] = "it holds managed memory, or host memory from cuMemCreate",
        [SLICE_FAULT_SHARED] = "it shares GPU memory with another process",
        [SLICE_FAULT_NO_CHECKPOINT] = "the driver has no checkpoints, which came with CUDA 12.8",
        [SLICE_FAULT_CONTAINER_RAM] = "its container's memory limit has no room for its GPU memory",
        [SLICE_FAULT_NODE_RAM] = "the node has too little free RAM for its GPU memory",
        [SLICE_FAULT_HOST_BUDGET] =
            "the node's hostMemory has no room for its GPU memory, beside what limits have booked",
        [SLICE_FAULT_NOT_SAVED] = "the driver failed to move its memory to the host",
        [SLICE_FAULT_NOT_RESTORED] = "the driver failed to bring its memory back to the GPU",
        [SLICE_FAULT_OVERDUE] = "it has not given back GPU memory that it borrowed",
    };
    return fault < ARRAY_SIZE(texts) && texts[fault] ? texts[fault] : "its limiter has failed";
}
