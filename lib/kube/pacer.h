/* Decides what an informer asks for next, and when, from how its last request ended. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes begins with a paged list. */
struct pacer {
    bool watching; /* the next request is a watch; otherwise a list, from its start */
    bool unpaged;
    int failures;
};

struct watch_outcome {
    int status;   /* of the reply, or of an ERROR event in it; 0 if the connection failed */
    bool garbled; /* an event could not be read */
    bool worked;  /* an event came, or the server ended it after a while */
};

/* Each returns the time to wait, before jitter. */
int64_t pacer_list_ended(struct pacer *pacer, int status);
int64_t pacer_watch_ended(struct pacer *pacer, struct watch_outcome outcome);
