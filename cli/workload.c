#include "cli/workload.h"

/* A replay keeps about 3 KiB for each pod, and 1 KiB for each card. */
#define MAX_PODS 1000000
#define MAX_GPUS 1000000

struct dice {
    unsigned short state[3];
};

static size_t roll(struct dice *dice, size_t bound)
{
    return (size_t)(erand48(dice->state) * (double)bound);
}

#define shuffle(vec, dice)                                       \
    for (size_t left = (vec)->count; left > 1; left--) {         \
        size_t drawn = roll(dice, left);                         \
        __typeof__(*(vec)->items) last = (vec)->items[left - 1]; \
        (vec)->items[left - 1] = (vec)->items[drawn];            \
        (vec)->items[drawn] = last;                              \
    }

static int64_t demand_of(const struct trace_pod *pod)
{
    return pod->gpus * pod->gpu_milli;
}

static int draw_pods(const struct trace *trace, int64_t room, struct dice *dice,
                     struct workload *workload, struct error *err)
{
    vec_foreach(pod, &trace->pods) {
        *vec_add(&workload->pods) = pod;
        room -= demand_of(pod);
    }
    shuffle(&workload->pods, dice);
    if (room < 0) {
        while (room < 0)
            room += demand_of(workload->pods.items[--workload->pods.count]);
        return 0;
    }
    while (workload->pods.count <= MAX_PODS) {
        const struct trace_pod *pod = &trace->pods.items[roll(dice, trace->pods.count)];

        room -= demand_of(pod);
        if (room < 0)
            return 0;
        *vec_add(&workload->pods) = pod;
    }
    return error_set(err, E2BIG, "this load takes more than %d pods; lower --load or --scale",
                     MAX_PODS);
}

int workload_draw(const struct trace *trace, int64_t load_percent, int64_t scale, uint32_t seed,
                  struct workload *ret, struct error *err)
{
    struct dice dice = {{0x330e, (unsigned short)seed, (unsigned short)(seed >> 16)}};
    int64_t capacity = trace_capacity(trace) * scale;

    if (capacity > (int64_t)MAX_GPUS * MILLI_PER_GPU)
        return error_set(err, E2BIG, "the nodes have more than %d GPUs; lower --scale", MAX_GPUS);
    for (int64_t copy = 0; copy < scale; copy++)
        vec_foreach(node, &trace->nodes)
            *vec_add(&ret->nodes) = node;
    shuffle(&ret->nodes, &dice);
    return draw_pods(trace, capacity * load_percent / 100, &dice, ret, err);
}

void workload_done(struct workload *workload)
{
    vec_done(&workload->nodes);
    vec_done(&workload->pods);
}
