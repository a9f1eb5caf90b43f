/* Linked into the sanitized daemons, whose pods have no variables that would say this. */

const char *asan_options(void) __asm__("__asan_default_options");
const char *ubsan_options(void) __asm__("__ubsan_default_options");

/* The usual quarantine of freed memory is as large as the agent's memory limit. */
const char *asan_options(void)
{
    return "quarantine_size_mb=32:handle_abort=1";
}

const char *ubsan_options(void)
{
    return "print_stacktrace=1";
}
