#include "cuda/tools/run/host.h"

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "cuda/uuid.h"
#include "lib/base/text.h"

#define CALL(name, ...)                                          \
    ({                                                           \
        __typeof__(name) *function = dlsym(cuda, #name);         \
        function ? function(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND; \
    })

struct answer {
    struct host host;
    struct error err;
};

static void *load(const char *name, char path[static PATH_MAX])
{
    struct link_map *map;
    void *library = dlopen(name, RTLD_LAZY);
    if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path))
        return library;
    return NULL;
}

static CUresult describe(void *cuda, CUdevice device, struct host_gpu *gpu)
{
    CUuuid uuid;
    size_t bytes;
    CUresult result = CALL(cuDeviceGetUuid_v2, &uuid, device);
    if (result == CUDA_SUCCESS)
        result = CALL(cuDeviceTotalMem_v2, &bytes, device);
    if (result == CUDA_SUCCESS) {
        uuid_format(uuid.bytes, gpu->uuid);
        gpu->memory_mib = (int64_t)bytes / SLICE_MIB;
    }
    return result;
}

static int ask_driver(struct host *host, struct error *err)
{
    void *cuda = load(SLICE_LIBCUDA, host->libcuda);
    if (!cuda)
        return error_set(err, ENODEV, "no GPU driver: %s", dlerror());
    load(SLICE_LIBNVML, host->libnvml);

    int count = 0;
    CUresult result = CALL(cuInit, 0);
    if (result == CUDA_SUCCESS)
        result = CALL(cuDeviceGetCount, &count);
    for (int i = 0; result == CUDA_SUCCESS && i < count && i < SLICE_MAX_CARDS; i++)
        result = describe(cuda, i, &host->gpus[host->gpu_count++]);
    if (result == CUDA_SUCCESS)
        return 0;

    const char *name = "an unnamed error";
    CALL(cuGetErrorName, result, &name);
    return error_set(err, ENODEV, "no GPU: %s answers %s", host->libcuda, name);
}

int host_survey(struct host *ret, struct error *err)
{
    struct answer *answer =
        mmap(NULL, sizeof *answer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (answer == MAP_FAILED)
        return error_set(err, errno, "map memory: %m");

    error_set(&answer->err, EIO, "the GPU driver crashed while it started");
    pid_t child = fork();
    if (child == 0)
        _exit(ask_driver(&answer->host, &answer->err) < 0);

    int status = 1;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        error_set(&answer->err, errno, "ask the GPU driver: %m");
    if (status == 0)
        *ret = answer->host;
    else
        *err = answer->err;
    munmap(answer, sizeof *answer);
    return status == 0 ? 0 : -err->code;
}

int host_find(const struct host *host, const char *name, const struct host_gpu **ret,
              struct error *err)
{
    int64_t index = -1;
    text_to_int(name, &index);
    for (int i = 0; i < host->gpu_count; i++) {
        if (i == index || text_equal(host->gpus[i].uuid, name)) {
            *ret = &host->gpus[i];
            return 0;
        }
    }
    return error_set(err, ENODEV, "--device: \"%s\" is not the index or UUID of one of the %d GPUs",
                     name, host->gpu_count);
}
