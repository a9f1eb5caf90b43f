/* A daemon's event loop. */
#pragma once

#include <event2/event.h>

#include "lib/base/alloc.h"

struct loop;

/* Also ignores SIGPIPE and sends libevent's messages to the log. A process has one at a time. */
struct loop *loop_new(void);
void loop_free(struct loop *loop); /* free whatever uses its base first */
DEFINE_CLEANUP(struct loop *, loop_free)

struct event_base *loop_base(const struct loop *loop);

/* The first SIGTERM or SIGINT calls `stop`, which winds down and calls loop_quit, at once or later.
 * A second signal, or the first if there is no `stop`, quits the loop. */
void loop_on_stop(struct loop *loop, void (*stop)(void *data), void *data);

void loop_run(struct loop *loop); /* until loop_quit */
void loop_quit(struct loop *loop);
