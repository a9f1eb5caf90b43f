#include "agent/sharing.h"

#include "agent/slices.h"
#include "lib/base/log.h"

void sharing_update(struct sharing *sharing, const struct tenants *tenants,
                    const struct assignments *ledger)
{
    auto_sharer_claims struct sharer_claims claims = {0};
    auto_strings struct strings uids = {0};
    const struct record *record;

    map_foreach(record, cursor, &tenants->records) {
        vec_foreach(assignment, &record->assignments) {
            const char *uid = assignment->claim_uid;
            if (assignment->mode == MODE_PHYSICAL || strings_contain(&uids, uid))
                continue;
            const struct assignment *booked = ledger ? assignments_find(ledger, uid) : NULL;
            strings_add(&uids, uid);
            *vec_add(&claims) = (struct sharer_claim){slices_path(tenants->slices_dir, uid),
                                                      (booked ? booked : assignment)->priority};
        }
    }

    struct error err;
    const char *problem = sharer_follow(sharing->sharer, &claims, &err) < 0 ? err.message : NULL;
    if (problem && !text_equal(problem, sharing->problem))
        log_warn("%s", problem);
    text_replace(&sharing->problem, problem);
}

void sharing_done(struct sharing *sharing)
{
    sharer_free(sharing->sharer);
    free(sharing->problem);
}
