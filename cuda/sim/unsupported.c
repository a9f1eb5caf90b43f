/* Every entry point in the table ENTRIES, as a weak export that a real definition replaces. */

#include "cuda/sim/exports.h"

#define ENTRY(name)                                              \
    __attribute__((weak, visibility("default"))) int name(void); \
    int name(void)                                               \
    {                                                            \
        return sim_not_supported;                                \
    }

#include ENTRIES
