#include "lib/base/random.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t random_below(uint64_t bound)
{
    uint64_t value;

    /* gpupool-run is built for glibc 2.17, which has no wrapper. */
    while (syscall(SYS_getrandom, &value, sizeof value, 0) != sizeof value) {
        if (errno != EINTR) {
            perror("getrandom");
            abort();
        }
    }
    return value % bound;
}

void random_name(char *name, size_t size)
{
    /* No vowels, so that no words come of it. */
    static const char alphabet[] = "bcdfghjklmnpqrstvwxz2456789";

    for (size_t i = 0; i + 1 < size; i++)
        name[i] = alphabet[random_below(sizeof alphabet - 1)];
    name[size - 1] = '\0';
}
