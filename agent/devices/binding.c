#include "agent/devices/binding.h"

#include <dlfcn.h>

#include "lib/base/alloc.h"

int nvml_check(const struct nvml *nvml, const char *name, nvmlReturn_t result, struct error *err)
{
    if (result == NVML_SUCCESS)
        return 0;
    return error_set(err, result == NVML_ERROR_GPU_IS_LOST ? ENODEV : EIO, "%s: %s", name,
                     nvml->nvmlErrorString(result));
}

static int find_calls(struct nvml *nvml, const char *path, struct error *err)
{
#define LOAD(name) nvml->name = dlsym(nvml->handle, #name);
#define REQUIRE(name) \
    if (!nvml->name)  \
        return error_set(err, ELIBBAD, "%s has no %s", path, #name);
    NVML_REQUIRED_CALLS(LOAD)
    NVML_OPTIONAL_CALLS(LOAD)
    NVML_REQUIRED_CALLS(REQUIRE)
#undef LOAD
#undef REQUIRE
    return 0;
}

int nvml_open(const char *path, struct nvml **ret, struct error *err)
{
    auto_free struct nvml *nvml = xnew(struct nvml);

    nvml->handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!nvml->handle)
        return error_set(err, ELIBBAD, "%s", dlerror());
    if (find_calls(nvml, path, err) < 0 || NVML_CALL(nvml, err, nvmlInit_v2) < 0) {
        dlclose(nvml->handle);
        return -err->code;
    }
    *ret = take(nvml);
    return 0;
}

void nvml_close(struct nvml *nvml)
{
    if (!nvml)
        return;
    nvml->nvmlShutdown();
    dlclose(nvml->handle);
    free(nvml);
}
