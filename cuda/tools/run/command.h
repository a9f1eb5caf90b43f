/* Running the command behind the limiter. */
#pragma once

#include "cuda/tools/run/roster.h"

/* As env(1) has them. */
enum {
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

/* Links the libraries into the slice, and sets the environment that leads the command to them. */
int command_prepare(const char *slice_dir, const char *limiter_dir, const struct host *host,
                    const struct slice_limits *limits, struct error *err);

/* From here on, signals wait for command_run to pass them on. */
void command_hold_signals(void);

/* Runs it to its end, attending to the roster meanwhile, and gives its wait status. */
int command_run(char **argv, struct roster *roster, int *ret_status, struct error *err);

/* Ends this process as the command ended. */
__attribute__((noreturn)) void command_exit_likewise(int status);
