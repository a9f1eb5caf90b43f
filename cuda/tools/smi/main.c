/* gpupool-smi: shows a container's GPUs, what it may use of them and what it does use. */

#include <stdlib.h>

#include "cuda/tools/smi/usage.h"

static const char help[] =
    "usage: gpupool-smi [--json | --version | --help]\n"
    "Shows this container's GPUs: memory and compute, used and allowed, and the processes.\n";

static int show(void (*print)(const struct usage *usage), char **argv)
{
    static struct usage usage;
    if (!usage_read_slice(&usage))
        return EXIT_FAILURE;

    const char *problem = usage_ask_driver(&usage, argv);
    if (problem && !usage.sliced) {
        fprintf(stderr, "gpupool-smi: cannot ask the GPU driver: %s\n", problem);
        return EXIT_FAILURE;
    }
    print(&usage);
    if (fflush(stdout) == 0)
        return EXIT_SUCCESS;
    perror("gpupool-smi: cannot write");
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *option = argc == 2 ? argv[1] : "";
    if (argc == 1)
        return show(usage_print_table, argv);
    if (strcmp(option, "--json") == 0)
        return show(usage_print_json, argv);
    if (strcmp(option, "--version") == 0)
        return puts("gpupool-smi " GPUPOOL_VERSION) < 0;
    if (strcmp(option, "--help") == 0 || strcmp(option, "-h") == 0)
        return fputs(help, stdout) < 0;
    fprintf(stderr, "gpupool-smi: unexpected argument: %s\n%s", argv[argc - 1], help);
    return 2;
}
