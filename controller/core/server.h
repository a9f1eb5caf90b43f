/* The pod that serves a leg. It runs while any pod holds the claim. */
#pragma once

#include "controller/core/legs.h"

const struct pod *server_of(const struct grant *leg);                     /* may be NULL */
struct grant *server_leg(const struct cluster *cluster, const char *key); /* likewise */

bool server_is_ready(const struct grant *leg);
bool servers_are_ready(const struct grant *grant); /* of all the claim's legs */

/* Whether it is needed, does not run, and cannot start on its node: as after a drain. */
bool server_is_shut_out(const struct grant *leg);

/* Appends why one that is not ready is not. */
void server_describe(const struct grant *leg, struct buffer *text);

/* Adds Served, for a remote claim that any pod holds. */
void servers_add_condition(const struct grant *grant, const struct claim *claim,
                           struct conditions *conditions);

#define REASON_SERVER_STARTING "ServerStarting"

enum server_step {
    SERVER_STEP_NONE,
    SERVER_STEP_CREATE,
    SERVER_STEP_CREATE_HANDLE,
    SERVER_STEP_ALLOCATE,
    SERVER_STEP_DELETE,
};

/* Whether the key is of a server's pod: one that exists, or that a leg may need. */
bool server_has_key(const struct cluster *cluster, const char *key);

enum server_step server_next_step(const struct cluster *cluster, const char *key);

/* How long SERVER_STEP_DELETE must wait, since a server that has failed would be made anew. */
int64_t server_pause_ms(struct cluster *cluster, const char *key, int64_t now_ms);
