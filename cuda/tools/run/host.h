/* The driver and the GPUs of this host, as the command would find them by itself. */
#pragma once

#include "lib/base/error.h"
#include "lib/slice/limits_page.h"
#include "lib/slice/paths.h"

struct host_gpu {
    char uuid[SLICE_UUID_SIZE];
    int64_t memory_mib;
};

struct host {
    char libcuda[PATH_MAX];
    char libnvml[PATH_MAX]; /* empty if there is none */
    int gpu_count;
    struct host_gpu gpus[SLICE_MAX_CARDS]; /* in CUDA's order */
};

/* Asks in a child process, so that the driver stays out of this one. Call it before any thread. */
int host_survey(struct host *ret, struct error *err);

/* `name` is an index or a UUID. */
int host_find(const struct host *host, const char *name, const struct host_gpu **ret,
              struct error *err);
