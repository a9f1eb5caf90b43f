/* The way to the real library, which is opened at the first call that needs it. */
#pragma once

#include <stdbool.h>

/* The real library's function. If that is missing, the call returns an error from driver_library.
 */
#define DRIVER(name)                           \
    ({                                         \
        extern __typeof__(name) driver_##name; \
        driver_##name;                         \
    })

/* Each of the limiter's two libraries defines this. */
extern const struct driver_library {
    const char *path;
    int error_unloadable;
    int error_no_function;
} driver_library;

/* Opens the real library, or says why not. Thread-safe, and the library may call us meanwhile. */
bool driver_open(void);

/* Our hook for the export that the real library has at `address`, or NULL if we have none. */
void *driver_hook_at(const void *address);

/* Whether we hook any version of a call, which is named with no suffix: "cuMemAlloc". */
bool driver_hooks_call(const char *call);
