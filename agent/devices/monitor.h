/* Surveys the cards on a thread of its own, over and over and at once after a fault, and hands the
 * results to the loop. */
#pragma once

#include <event2/event.h>

#include "agent/devices/driver.h"
#include "agent/devices/survey.h"

struct monitor;

/* It may amend the survey, which nobody else has seen yet. */
typedef void surveyed_fn(struct survey *survey, void *data);

/* Calls `surveyed` after each survey, and when one has taken so long that the driver counts as
 * hung. The strings of `search` must last as long as the process. */
int monitor_new(struct event_base *base, const struct driver_search *search, surveyed_fn *surveyed,
                void *data, struct monitor **ret, struct error *err);

/* Accepts NULL. A thread that hangs in the driver is left behind. */
void monitor_free(struct monitor *monitor);

/* The latest, valid until the loop's next turn. NULL until the first has ended. */
const struct survey *monitor_survey(const struct monitor *monitor);

/* Starts a survey now, unless one is under way. */
void monitor_refresh(struct monitor *monitor);

/* How many cards the node is known to have had. While fewer answer, it keeps looking for the rest.
 */
void monitor_expect(struct monitor *monitor, size_t cards);
