#include "controller/core/linkset.h"

/* Enough to try every set of 16 cards. On a larger node, the best that was found by then wins. */
#define MAX_STEPS 65536

struct quality {
    int slowest, sum;
};

struct search {
    const struct inventory *inventory;
    const size_t *cards;
    size_t total, count;
    int top_speed, steps;
    size_t path[CLAIM_MAX_COUNT], best_path[CLAIM_MAX_COUNT]; /* indexes into `cards` */
    struct quality best;
};

static int top_speed(const struct inventory *inventory)
{
    int top = 0;

    vec_foreach(gpu, &inventory->gpus)
        vec_foreach(speed, &gpu->links)
            top = *speed > top ? *speed : top;
    return top;
}

static int count_pairs(size_t cards)
{
    return (int)(cards * (cards - 1) / 2);
}

/* Whether a set that has `size` cards so far could still beat the best. */
static bool is_promising(const struct search *search, struct quality so_far, size_t size)
{
    int pairs_left = count_pairs(search->count) - count_pairs(size);

    if (so_far.slowest != search->best.slowest)
        return so_far.slowest > search->best.slowest;
    return so_far.sum + pairs_left * search->top_speed > search->best.sum;
}

static struct quality join(const struct search *search, struct quality quality, size_t size,
                           size_t next)
{
    for (size_t i = 0; i < size; i++) {
        int speed = inventory_link_speed(search->inventory, search->cards[search->path[i]],
                                         search->cards[next]);

        quality.slowest = speed < quality.slowest ? speed : quality.slowest;
        quality.sum += speed;
    }
    return quality;
}

static void extend(struct search *search, struct quality quality, size_t size, size_t from)
{
    if (size == search->count) {
        search->best = quality;
        memcpy(search->best_path, search->path, size * sizeof *search->path);
        return;
    }
    for (size_t next = from; next + search->count - size <= search->total; next++) {
        if (!is_promising(search, quality, size) || search->steps++ > MAX_STEPS)
            return;

        struct quality joined = join(search, quality, size, next);
        search->path[size] = next;
        if (is_promising(search, joined, size + 1))
            extend(search, joined, size + 1, next + 1);
    }
}

int linkset_choose(const struct inventory *inventory, size_t *cards, size_t total, size_t count)
{
    struct search search = {inventory,         cards, total, count, top_speed(inventory),
                            .best.slowest = -1};

    extend(&search, (struct quality){.slowest = search.top_speed}, 0, 0);
    for (size_t i = 0; i < count; i++) {
        size_t chosen = cards[search.best_path[i]];

        cards[search.best_path[i]] = cards[i];
        cards[i] = chosen;
    }
    return search.best.slowest;
}

enum link linkset_fastest(const struct inventory *inventory)
{
    return link_kind(top_speed(inventory));
}
