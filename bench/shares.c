/* Prints the percentage of its card's time that each process has, by the simulator's own record. */

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cuda/sim/record.h"

#define MAX_PROCESSES 64

struct reading {
    int64_t now_ns, gpu_ns;
};

static struct reading read_process(const char *root, const char *name)
{
    static struct sim_record record;
    char *rest;
    int card = (int)strtol(name, &rest, 10);
    int pid = *rest == ':' ? (int)strtol(rest + 1, NULL, 10) : 0;
    if (!sim_record_read(root, card, &record) || !sim_record_process(&record, pid).alive) {
        fprintf(stderr, "shares: no live process %s below %s\n", name, root);
        exit(EXIT_FAILURE);
    }
    return (struct reading){record.now_ns, sim_record_process(&record, pid).gpu_ns};
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc - 3 > MAX_PROCESSES) {
        fprintf(stderr, "usage: shares DRIVER_ROOT SECONDS CARD:PID...\n");
        return 2;
    }
    struct reading before[MAX_PROCESSES];
    for (int i = 3; i < argc; i++)
        before[i - 3] = read_process(argv[1], argv[i]);
    sleep((unsigned)strtoul(argv[2], NULL, 10));
    for (int i = 3; i < argc; i++) {
        struct reading after = read_process(argv[1], argv[i]);
        printf("%.2f\n", (double)(after.gpu_ns - before[i - 3].gpu_ns) * 100 /
                             (double)(after.now_ns - before[i - 3].now_ns));
    }
    return EXIT_SUCCESS;
}
