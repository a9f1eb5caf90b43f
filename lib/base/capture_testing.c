#include "lib/base/capture_testing.h"

#include <sys/mman.h>

#include "lib/base/testing.h"

static FILE *captured;
static int original_fd, memory_fd;

void capture_begin(FILE *stream)
{
    captured = stream;
    fflush(stream);
    original_fd = dup(fileno(stream));
    memory_fd = memfd_create("capture", MFD_CLOEXEC);
    assert_true(dup2(memory_fd, fileno(stream)) >= 0);
}

char *capture_end(void)
{
    fflush(captured);
    assert_true(dup2(original_fd, fileno(captured)) >= 0);

    size_t length = (size_t)lseek(memory_fd, 0, SEEK_END);
    char *text = xcalloc(length + 1, 1);
    assert_int_equal(pread(memory_fd, text, length, 0), length);
    close(memory_fd);
    close(original_fd);
    return text;
}
