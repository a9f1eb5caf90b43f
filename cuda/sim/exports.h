/* What the two simulated libraries export beyond the calls that they define. */
#pragma once

/* Exports `name` as well, for a version of a call that behaves here just as `target` does. */
#define SAME_AS(name, target) extern __typeof__(name) name __attribute__((alias(#target)))

/* What every other entry point returns. Each library defines it. */
extern const int sim_not_supported;
