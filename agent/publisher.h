/* Keeps this node's GPUNode in being, and its status true, with as few writes as it can. */
#pragma once

#include "agent/context.h"
#include "agent/report.h"

struct publisher;

struct publisher *publisher_new(struct context *context);
void publisher_free(struct publisher *publisher); /* accepts NULL */

/* Call it only when the GPUNode's ledger has been applied. It wakes the agent when it wants to be
 * called again. */
void publisher_update(struct publisher *publisher, const struct arrears *arrears);

/* From now on the status says only that the agent has stopped. Calls `done` once, when that is
 * written or after two seconds. */
void publisher_stop(struct publisher *publisher, void (*done)(void *data), void *data);
