/* The pods that are prepared on this node, and all that is on its disk for them.
 *
 * A record is written before anything else of its pod, and whatever no record accounts for is swept
 * away. So the agent may be killed at any step. */
#pragma once

#include "agent/container.h"
#include "agent/guard.h"
#include "agent/settings.h"

struct tenants {
    const struct settings *settings;
    struct map records; /* by the handle's UID */
    char *records_dir, *slices_dir, *limiters_dir, *links_dir, *remote_kits_dir;
    char *boot_id, *limiter;
    char *remote_kit; /* its version; NULL until a pod has needed it */
    int lock_fd;
    bool untidy; /* there may be files to sweep */
};

/* Fails if another agent has the state directory. */
int tenants_new(const struct settings *settings, struct tenants **ret, struct error *err);
void tenants_free(struct tenants *tenants); /* leaves the disk alone; accepts NULL */

/* Valid until a record is next added or removed. */
struct observation tenants_observe(const struct tenants *tenants, const struct assignments *ledger,
                                   const struct survey *survey);
void observation_done(struct observation *seen);
#define auto_observation auto_cleanup(observation_done)

struct assignment_list VEC(const struct assignment *);

/* One for each slice, as its records have it; valid as long. Free it with vec_done. */
struct assignment_list tenants_slices(const struct tenants *tenants);

/* The steps of an admission. A draft has the versions of the handle's earlier record, if any: its
 * containers may be running. To enter it is to save it, and then to install its kits and make its
 * link; that takes the draft, whether it fails or not. */
struct record *tenants_draft(const struct tenants *tenants, const struct record *handle);
int tenants_choose_remote_kit(struct tenants *tenants, struct record *draft, struct error *err);
struct container_sources tenants_sources(const struct tenants *tenants, const struct record *record,
                                         const struct survey *survey);
int tenants_enter(struct tenants *tenants, struct record *draft, struct error *err);

/* Gives a handle what the ledger assigns to it. Idempotent. -ENOENT as from container_edits. */
int tenants_admit(struct tenants *tenants, const struct observation *seen,
                  const struct record *handle, struct error *err);

/* No new container gets the handle's cards. Its record stays until they are free. Idempotent. */
int tenants_end(struct tenants *tenants, const char *handle_uid, struct error *err);

/* For what is found out again after a restart, so that a full disk need not hold up the end of a
 * pod or a change of its limits. */
void tenants_save_if_possible(const struct tenants *tenants, const struct record *record);
