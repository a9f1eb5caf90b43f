/* A quota spans ledgers, and those are written one by one. So what a node's working ledger has
 * given back goes on counting until that is committed. Else a crash could keep a grant on one node,
 * and lose the release on another that made room for it. */
#pragma once

#include "controller/core/cluster.h"

/* Call it once `old` has been struck out, and `new`, which may be NULL, entered in its place. */
void refund_defer(const struct grant *old, const struct grant *new);

/* Pays what the host's committed ledger has given back. */
void refund_pay(struct cluster *cluster, struct host *host);

/* What still counts against the account, beyond its grants. */
struct usage refund_owed(const struct account *account);
