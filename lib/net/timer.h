/* A one-shot timer on the monotonic clock. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

struct timer;

/* It starts stopped. `fire` may start or free the timer. */
struct timer *timer_new(struct event_base *base, void (*fire)(void *data), void *data);
void timer_free(struct timer *timer);

/* Replaces any earlier start. A delay of 0 or less fires on the loop's next turn. */
void timer_start(struct timer *timer, int64_t delay_ms);
void timer_stop(struct timer *timer);
bool timer_running(const struct timer *timer);
