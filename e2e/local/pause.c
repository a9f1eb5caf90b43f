/* Process 1 of each pod and of each node: it keeps their namespaces alive and reaps orphans. */

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

int main(void)
{
    /* Process 1 is sent no signal that it neither handles nor blocks. */
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    if (sigprocmask(SIG_BLOCK, &awaited, NULL) < 0)
        return EXIT_FAILURE;

    for (;;) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;

        int received = sigwaitinfo(&awaited, NULL);
        if (received == SIGINT || received == SIGTERM)
            return EXIT_SUCCESS;
    }
}
