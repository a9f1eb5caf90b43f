#include "lib/base/scratch_testing.h"

#include <libgen.h>

#include "lib/base/file.h"
#include "lib/base/testing.h"

static char scratch[] = "/tmp/gpupool-test-XXXXXX";

int scratch_enter(void **state)
{
    (void)state;
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

int scratch_leave(void **state)
{
    struct error err;

    (void)state;
    return chdir("/") < 0 ? -1 : file_remove_tree(scratch, &err);
}

void scratch_write(const char *path, const char *text)
{
    auto_free char *copy = xstrdup(path);
    struct error err;

    if (file_make_directories(dirname(copy), 0700, &err) < 0 ||
        file_replace(path, text, strlen(text), 0600, &err) < 0)
        fail_msg("%s", err.message);
}
