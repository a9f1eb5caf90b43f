#include "cuda/limiter/driver.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#include "cuda/limiter/report.h"
#include "lib/slice/paths.h"

/*
 * Before glibc 2.34 these are in libdl, which small images leave out. To need it would stop every
 * program in such an image, so it is only an auxiliary library.
 */
#pragma weak dlopen
#pragma weak dlsym
#pragma weak dlerror

/* Defined in forward.S. Each field is an offset from itself. */
struct forward_entry {
    int32_t name;
    int32_t exported;
    int32_t forwarder;
};
extern const struct forward_entry forward_entries[];
extern const int forward_entry_count;
extern void *_Atomic forward_targets[];

/* Called by forward.S when an entry's target is not yet known. Returns where to jump. */
void *forward_resolve(int index);

static void *_Atomic library;

static void *follow(const int32_t *offset)
{
    return (void *)((intptr_t)offset + *offset);
}

bool driver_open(void)
{
    if (library)
        return true;
    if (!dlopen) {
        report("cannot load the GPU driver: this image has no libdl.so.2");
        return false;
    }

    /* No lock: threads that race get one handle. RTLD_DEEPBIND would crash beside jemalloc. */
    void *handle = dlopen(SLICE_PATH(driver_library.path), RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        report("cannot load the GPU driver: %s", dlerror());
        return false;
    }
    if (dlsym(handle, follow(&forward_entries->name)) == follow(&forward_entries->exported)) {
        report("cannot load the GPU driver: %s is the limiter itself",
               SLICE_PATH(driver_library.path));
        return false;
    }
    library = handle;
    return true;
}

static void *target_of(int index)
{
    if (!forward_targets[index] && driver_open())
        forward_targets[index] = dlsym(library, follow(&forward_entries[index].name));
    return forward_targets[index];
}

static int fail(void)
{
    return library ? driver_library.error_no_function : driver_library.error_unloadable;
}

void *forward_resolve(int index)
{
    void *target = target_of(index);
    return target ? target : (void *)fail;
}

static void *hook_of(int index)
{
    void *exported = follow(&forward_entries[index].exported);
    return exported == follow(&forward_entries[index].forwarder) ? NULL : exported;
}

void *driver_hook_at(const void *address)
{
    for (int i = 0; i < forward_entry_count; i++) {
        void *hook = hook_of(i);
        if (hook && (address == target_of(i) || address == hook))
            return hook;
    }
    return NULL;
}

bool driver_hooks_call(const char *call)
{
    size_t length = strlen(call);
    for (int i = 0; i < forward_entry_count; i++) {
        const char *name = follow(&forward_entries[i].name);
        if (hook_of(i) && strcspn(name, "_") == length && strncmp(name, call, length) == 0)
            return true;
    }
    return false;
}
