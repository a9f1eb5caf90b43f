#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>

/* Starts a thread that takes none of the process's signals. Returns -1 and sets errno if not. */
static inline int thread_start(pthread_t *ret, void *(*body)(void *), void *data)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(ret, NULL, body, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errno == 0 ? 0 : -1;
}
