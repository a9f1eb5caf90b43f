#include "cuda/limiter/holdings.h"

#include <stdlib.h>

#include "cuda/limiter/allowance.h"

#define SMALL_BYTES (BLOCK_BYTES / 2)

struct holdings_cell {
    uint64_t key;
    int64_t value;
};

static size_t home_of(const struct holdings_table *table, uint64_t key)
{
    /* Addresses differ only in their middle bits, so take the top of a Fibonacci hash. */
    return (key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - __builtin_ctzl(table->capacity));
}

/* The key's cell, or the empty one where it would go. */
static struct holdings_cell *cell_of(const struct holdings_table *table, uint64_t key)
{
    size_t i = home_of(table, key);
    while (table->cells[i].key != 0 && table->cells[i].key != key)
        i = (i + 1) & (table->capacity - 1);
    return &table->cells[i];
}

static bool make_room(struct holdings_table *table)
{
    if (table->count < table->capacity / 2)
        return true;

    struct holdings_table grown = *table;
    grown.capacity = table->capacity ? 2 * table->capacity : 64;
    grown.cells = calloc(grown.capacity, sizeof *grown.cells);
    if (!grown.cells)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->cells[i].key != 0)
            *cell_of(&grown, table->cells[i].key) = table->cells[i];
    free(table->cells);
    *table = grown;
    return true;
}

/* Closes the gap with the cells that probed past it, so that no tombstones pile up. */
static void erase(struct holdings_table *table, struct holdings_cell *cell)
{
    size_t mask = table->capacity - 1;
    size_t gap = (size_t)(cell - table->cells);
    for (size_t i = (gap + 1) & mask; table->cells[i].key != 0; i = (i + 1) & mask) {
        if (((i - home_of(table, table->cells[i].key)) & mask) >= ((i - gap) & mask)) {
            table->cells[gap] = table->cells[i];
            gap = i;
        }
    }
    table->cells[gap] = (struct holdings_cell){0};
    table->count--;
}

/* Adds to a key's value. Returns 1 if that made the key appear, -1 if it vanished, otherwise 0. */
static int adjust(struct holdings_table *table, uint64_t key, int64_t change)
{
    struct holdings_cell *cell = cell_of(table, key);
    cell->value += change;
    if (cell->key == 0) {
        cell->key = key;
        table->count++;
        return 1;
    }
    if (cell->value != 0)
        return 0;
    erase(table, cell);
    return -1;
}

/* Returns the change in cost. */
static int64_t pack(struct holdings *holdings, int64_t change)
{
    int64_t before = whole_blocks(holdings->packed_bytes);
    holdings->packed_bytes += change;
    return whole_blocks(holdings->packed_bytes) - before;
}

/* `sign` is 1 to add the allocation and -1 to remove it. */
static void account(struct holdings *holdings, uint64_t address, int64_t bytes, int sign)
{
    adjust(&holdings->sizes, address, sign * bytes);
    if (bytes > SMALL_BYTES) {
        holdings->cost_bytes += sign * whole_blocks(bytes);
        return;
    }
    int64_t cost =
        address & HOLDINGS_NO_ADDRESS
            ? pack(holdings, sign * bytes)
            : adjust(&holdings->blocks, address | (BLOCK_BYTES - 1), sign * bytes) * BLOCK_BYTES;
    holdings->cost_bytes += cost;
    holdings->slack_bytes += cost - sign * bytes;
}

void holdings_done(struct holdings *holdings)
{
    free(holdings->sizes.cells);
    free(holdings->blocks.cells);
    *holdings = (struct holdings){0};
}

int64_t holdings_estimate(const struct holdings *holdings, int64_t bytes)
{
    return bytes <= SMALL_BYTES && bytes <= holdings->slack_bytes ? 0 : whole_blocks(bytes);
}

bool holdings_add(struct holdings *holdings, uint64_t address, int64_t bytes)
{
    if (!make_room(&holdings->sizes) || !make_room(&holdings->blocks))
        return false;
    holdings_remove(holdings, address);
    account(holdings, address, bytes, 1);
    return true;
}

int64_t holdings_remove(struct holdings *holdings, uint64_t address)
{
    int64_t bytes = holdings->sizes.count ? cell_of(&holdings->sizes, address)->value : 0;
    if (bytes != 0)
        account(holdings, address, bytes, -1);
    return bytes;
}
