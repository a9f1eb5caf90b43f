#include "cuda/sim/backing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/falloc.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ADDRESS_SPACE_BYTES ((off_t)1 << 52)

/* The driver's lock guards both. */
static int file = -1;
static uint32_t buffer[16384];

static bool open_file(void)
{
    /* The wrapper is newer than glibc 2.17. */
    int fd = (int)syscall(SYS_memfd_create, "simulated GPU memory", MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, ADDRESS_SPACE_BYTES) == 0)
        file = fd;
    else if (fd >= 0)
        close(fd);
    return file >= 0;
}

uint64_t backing_reserve(size_t bytes, bool managed)
{
    if (file < 0 && !open_file())
        return 0;
    char *wide =
        mmap(NULL, bytes + BACKING_ALIGNMENT, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (wide == MAP_FAILED)
        return 0;

    size_t lead = -(uintptr_t)wide % BACKING_ALIGNMENT;
    char *start = wide + lead;
    if (lead > 0)
        munmap(wide, lead);
    munmap(start + bytes, BACKING_ALIGNMENT - lead);

    if (managed && mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                        (off_t)start) == MAP_FAILED) {
        munmap(start, bytes);
        return 0;
    }
    return (uintptr_t)start;
}

static bool punch_hole(uint64_t address, size_t bytes)
{
    const int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    return fallocate(file, mode, (off_t)address, (off_t)bytes) == 0;
}

void backing_release(uint64_t address, size_t bytes)
{
    punch_hole(address, bytes);
    munmap((void *)address, bytes);
}

bool backing_read(uint64_t address, void *to, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t length = pread(file, (char *)to + done, bytes - done, (off_t)(address + done));
        if (length <= 0)
            return false;
        done += (size_t)length;
    }
    return true;
}

bool backing_write(uint64_t address, const void *from, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t length =
            pwrite(file, (const char *)from + done, bytes - done, (off_t)(address + done));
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

bool backing_fill(uint64_t address, uint32_t pattern, size_t bytes)
{
    if (pattern == 0)
        return punch_hole(address, bytes);

    for (size_t i = 0; i * sizeof pattern < next_piece(bytes); i++)
        buffer[i] = pattern;
    for (size_t done = 0; done < bytes; done += sizeof buffer)
        if (!backing_write(address + done, buffer, next_piece(bytes - done)))
            return false;
    return true;
}

static size_t hole_at(uint64_t address, size_t most)
{
    off_t data = lseek(file, (off_t)address, SEEK_DATA);
    if (data < 0)
        return errno == ENXIO ? most : 0;
    return (uint64_t)data - address < most ? (uint64_t)data - address : most;
}

bool backing_copy(uint64_t to, uint64_t from, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        size_t hole = hole_at(from + done, bytes - done);
        size_t length = hole > 0 ? hole : next_piece(bytes - done);
        bool copied = hole > 0 ? punch_hole(to + done, length)
                               : backing_read(from + done, buffer, length) &&
                                     backing_write(to + done, buffer, length);
        if (!copied)
            return false;
        done += length;
    }
    return true;
}
