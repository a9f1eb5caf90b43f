/* Resizing the slices of the pods that are prepared. */
#pragma once

#include "agent/tenants.h"

/* Puts the ledger's amounts in force in every slice, and cuts the limits of those that have neither
 * a booking nor a pod. It logs what fails, and tries again when it is next called. */
void amounts_follow(struct tenants *tenants, const struct assignments *ledger);

/* Appends the UIDs of the claims that have shrunk and are not known to be within their limits. Of
 * one that spills, only what is on the card must be, and what cannot move must fit the request. */
void amounts_over_limit(const struct tenants *tenants, const struct assignments *ledger,
                        struct strings *claim_uids);
