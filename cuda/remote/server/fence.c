#include "cuda/remote/server/fence.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "lib/base/file.h"

#define LOWEST_ADDRESS (UINT64_C(1) << 30) /* below it, only small things find room */
#define KERNEL_ADDRESSES (UINT64_C(1) << 63)
#define STACK_ROOM (UINT64_C(16) << 20) /* the first thread only reads frames */
#define SMALLEST_PART (UINT64_C(2) << 20)
#define MOST_MAPS_BYTES (1024 * 1024)

/* The map may lack what has come since it was read, and lacks all of an emulator's own memory. So
 * no MAP_FIXED, which would destroy that: a range that is not free is taken in halves. */
static int take_range(uint64_t start, uint64_t end, struct error *err)
{
    if (start >= end)
        return 0;

    void *taken = mmap((void *)start, end - start, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if ((uintptr_t)taken == start) {
        madvise(taken, end - start, MADV_DONTDUMP);
        return 0;
    }
    if (taken != MAP_FAILED)
        munmap(taken, end - start);

    const uint64_t middle = (start + (end - start) / 2) / SMALLEST_PART * SMALLEST_PART;
    if (middle > start)
        return take_range(start, middle, err) < 0 ? -err->code : take_range(middle, end, err);
    if (taken == MAP_FAILED)
        return error_set(err, errno, "reserve the addresses that are not this server's: %m");
    return 0;
}

/* `own` is in order. */
static int take_gap(struct range gap, const struct range own[static 2], struct error *err)
{
    if (take_range(gap.start, MIN(gap.end, own[0].start), err) < 0 ||
        take_range(MAX(gap.start, own[0].end), MIN(gap.end, own[1].start), err) < 0)
        return -err->code;
    return take_range(MAX(gap.start, own[1].end), gap.end, err);
}

int fence_in(struct territory territory, uint64_t server, struct error *err)
{
    const struct range own[] = {territory_low(territory, server),
                                territory_high(territory, server)};
    const uint64_t stack = (uintptr_t)__builtin_frame_address(0);
    uint64_t from = LOWEST_ADDRESS;
    auto_buffer struct buffer maps = {0};

    if (own[1].start < TERRITORY_LOW_END || own[1].start >= own[1].end || own[1].end > stack)
        return error_set(err, EINVAL, "the client's addresses are not possible here");
    if (file_read("/proc/self/maps", MOST_MAPS_BYTES, &maps, err) < 0)
        return -err->code;

    /* The stack need not be the highest: an emulator puts it wherever there is room. */
    for (char *line = maps.data; line && line[0] && line[1]; line = strchr(line, '\n')) {
        uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
        bool is_stack = start <= stack && stack < end;

        if (start >= KERNEL_ADDRESSES)
            break;
        if (take_gap((struct range){from, start - (is_stack ? STACK_ROOM : 0)}, own, err) < 0)
            return -err->code;
        from = MAX(from, end);
    }
    return 0;
}
