#include "cuda/sim/store.h"

#include <errno.h>
#include <linux/falloc.h>
#include <linux/memfd.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Most stores share one file, so as not to run out of descriptors. No offset is used twice. */
#define COMMON_FILE_BYTES ((off_t)1 << 62)

static int common_file = -1;
static off_t common_end;
static uint32_t buffer[16384];

static int open_file(off_t bytes)
{
    /* The wrapper is newer than glibc 2.17. */
    int fd = (int)syscall(SYS_memfd_create, "simulated GPU memory", MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, bytes) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

struct store *store_import(int fd, off_t offset, size_t bytes)
{
    struct store *store = fd >= 0 ? malloc(sizeof *store) : NULL;
    if (store)
        *store = (struct store){.fd = fd, .owns_fd = true, .offset = offset, .bytes = bytes};
    else if (fd >= 0)
        close(fd);
    return store;
}

static struct store *carve(size_t bytes)
{
    if (common_file < 0)
        common_file = open_file(COMMON_FILE_BYTES);
    bool fits = common_file >= 0 && (off_t)bytes <= COMMON_FILE_BYTES - common_end;
    struct store *store = fits ? malloc(sizeof *store) : NULL;
    if (store) {
        *store = (struct store){.fd = common_file, .offset = common_end, .bytes = bytes};
        common_end += (off_t)bytes;
    }
    return store;
}

struct store *store_new(size_t bytes, struct device *payer, bool alone)
{
    if (bytes > MAX_BYTES)
        return NULL;
    bytes = round_up(bytes, PAGE_BYTES);
    if (payer && !sim_seat_take(&payer->seat, (int64_t)bytes))
        return NULL;
    struct store *store = alone ? store_import(open_file((off_t)bytes), 0, bytes) : carve(bytes);
    if (store)
        store->payer = payer;
    else if (payer)
        sim_seat_give_back(&payer->seat, (int64_t)bytes);
    return store;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    if (store->view)
        munmap(store->view, store->bytes);
    if (store->owns_fd)
        close(store->fd);
    else
        store_fill(store, 0, 0, store->bytes);
    if (store->payer)
        sim_seat_give_back(&store->payer->seat, (int64_t)store->bytes);
    free(store);
}

char *store_view(struct store *store)
{
    if (!store->view) {
        void *view =
            mmap(NULL, store->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, store->fd, store->offset);
        store->view = view == MAP_FAILED ? NULL : view;
    }
    return store->view;
}

bool store_expose(const struct store *store, size_t bytes, CUdeviceptr address)
{
    return mmap((void *)address, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, store->fd,
                store->offset) != MAP_FAILED;
}

bool store_read(const struct store *store, size_t offset, void *to, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t length = pread(store->fd, (char *)to + done, bytes - done,
                               store->offset + (off_t)(offset + done));
        if (length <= 0)
            return false;
        done += (size_t)length;
    }
    return true;
}

bool store_write(const struct store *store, size_t offset, const void *from, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t length = pwrite(store->fd, (const char *)from + done, bytes - done,
                                store->offset + (off_t)(offset + done));
        if (length <= 0)
            return false;
        done += (size_t)length;
    }
    return true;
}

static size_t next_piece(size_t bytes_left)
{
    return bytes_left < sizeof buffer ? bytes_left : sizeof buffer;
}

bool store_fill(const struct store *store, size_t offset, uint32_t pattern, size_t bytes)
{
    if (pattern == 0)
        return fallocate(store->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                         store->offset + (off_t)offset, (off_t)bytes) == 0;

    for (size_t i = 0; i * sizeof pattern < next_piece(bytes); i++)
        buffer[i] = pattern;
    for (size_t done = 0; done < bytes; done += sizeof buffer)
        if (!store_write(store, offset + done, buffer, next_piece(bytes - done)))
            return false;
    return true;
}

static size_t hole_at(const struct store *store, size_t offset, size_t most)
{
    off_t start = store->offset + (off_t)offset;
    off_t data = lseek(store->fd, start, SEEK_DATA);
    if (data < 0)
        return errno == ENXIO ? most : 0;
    return (size_t)(data - start) < most ? (size_t)(data - start) : most;
}

static bool is_blank_piece(const char *data, size_t bytes)
{
    return bytes == sizeof buffer && data[0] == 0 && memcmp(data, data + 1, bytes - 1) == 0;
}

bool store_read_sparsely(const struct store *store, size_t offset, void *to, size_t bytes)
{
    for (size_t done = 0, length; done < bytes; done += length) {
        char *piece = (char *)to + done;
        length = next_piece(bytes - done);
        bool needless =
            is_blank_piece(piece, length) && hole_at(store, offset + done, length) == length;
        if (!needless && !store_read(store, offset + done, piece, length))
            return false;
    }
    return true;
}

bool store_write_sparsely(const struct store *store, size_t offset, const void *from, size_t bytes)
{
    for (size_t done = 0, length; done < bytes; done += length) {
        const char *piece = (const char *)from + done;
        length = next_piece(bytes - done);
        if (!(is_blank_piece(piece, length) ? store_fill(store, offset + done, 0, length)
                                            : store_write(store, offset + done, piece, length)))
            return false;
    }
    return true;
}

bool store_copy(const struct store *to, size_t to_offset, const struct store *from,
                size_t from_offset, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        size_t hole = hole_at(from, from_offset + done, bytes - done);
        size_t length = hole > 0 ? hole : next_piece(bytes - done);
        bool copied = hole > 0 ? store_fill(to, to_offset + done, 0, length)
                               : store_read(from, from_offset + done, buffer, length) &&
                                     store_write(to, to_offset + done, buffer, length);
        if (!copied)
            return false;
        done += length;
    }
    return true;
}
