/* What the sample programs share. They use the driver API alone, and run on any NVIDIA GPU. */
#pragma once

#include <cuda.h>

#include "cuda/uuid.h"

#define MIB ((size_t)1 << 20)

/* Exits with status 1 and the error's name, unless the call succeeds. */
#define MUST(call) sample_must(call, #call)
void sample_must(CUresult result, const char *call);

const char *sample_error_name(CUresult result);

/* Exits with status 2, after the reason and the usage. */
__attribute__((noreturn)) void sample_refuse(const char *usage, const char *reason);

/* A whole number of 1 or more, or else it refuses. */
unsigned sample_number(const char *usage, const char *text);

double sample_now_ns(void);

void sample_sort(double *values, size_t count);

struct gpu {
    int ordinal;
    CUdevice device;
    char name[128];
    char uuid[UUID_TEXT_SIZE];
    size_t total_bytes;
    size_t free_bytes;
};

/* From here on, SIGTERM and SIGINT end the program at once, with success. */
void sample_run_until_stopped(void);

/* Starts CUDA and counts the devices. */
int sample_start(void);

/* Makes the device's primary context current, and describes the device. */
struct gpu sample_open(int ordinal);

void sample_print(const struct gpu *gpu);
