/*
 * Which addresses are whose. Pointers hide in kernels' arguments and cannot be translated, so each
 * server has two ranges that neither the client nor any other server uses. No I/O.
 *
 * The client picks the high ones. The low ones are there since the driver keeps some things below
 * 2^40; they lie between the places that the JVM and Go ask for.
 */
#pragma once

#include <stdint.h>

/* For all servers together. Clear of programs, libraries and ASan's shadow, on both ends. TSan
 * leaves a program only 1.5 TiB, at the top. */
#ifdef __SANITIZE_THREAD__
#define TERRITORY_PREFERRED_BASE (UINT64_C(0x7e80) << 32)
#define TERRITORY_HIGH_BYTES (UINT64_C(1) << 39)
#else
#define TERRITORY_PREFERRED_BASE (UINT64_C(0x1800) << 32)
#define TERRITORY_HIGH_BYTES (UINT64_C(1) << 45)
#endif
#define TERRITORY_LOW_START (UINT64_C(64) << 30)
#define TERRITORY_LOW_END (UINT64_C(768) << 30)

struct territory {
    uint64_t base, server_count;
};

struct range {
    uint64_t start, end;
};

/* In whole GiB. */
static inline struct range territory_share(uint64_t start, uint64_t bytes, uint64_t count,
                                           uint64_t index)
{
    uint64_t each = bytes / count >> 30 << 30;
    return (struct range){start + index * each, start + (index + 1) * each};
}

static inline struct range territory_high(struct territory territory, uint64_t server)
{
    return territory_share(territory.base, TERRITORY_HIGH_BYTES, territory.server_count, server);
}

static inline struct range territory_low(struct territory territory, uint64_t server)
{
    return territory_share(TERRITORY_LOW_START, TERRITORY_LOW_END - TERRITORY_LOW_START,
                           territory.server_count, server);
}

/* -1 if it is no server's. */
static inline int territory_owner(struct territory territory, uint64_t address)
{
    struct range first =
        (address < TERRITORY_LOW_END ? territory_low : territory_high)(territory, 0);
    uint64_t server = (address - first.start) / (first.end - first.start);
    return server < territory.server_count ? (int)server : -1;
}
