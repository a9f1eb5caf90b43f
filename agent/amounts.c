#include "agent/amounts.h"

#include "agent/slices.h"
#include "lib/base/log.h"

static bool has_same_cards(const struct assignment *a, const struct assignment *b)
{
    vec_foreach(allocation, &a->allocations)
        if (!assignment_find(b, allocation->gpu))
            return false;
    return a->mode == b->mode && a->allocations.count == b->allocations.count;
}

/* Takes the amounts from `booked`, or with none the least that a slice can have. */
static bool update_amounts(struct assignment *assignment, const struct assignment *booked)
{
    static const struct portion least = {.memory_request_mib = 1, .memory_limit_mib = 1};
    bool changed = false;

    vec_foreach(allocation, &assignment->allocations) {
        const struct portion *wanted =
            booked ? &assignment_find(booked, allocation->gpu)->portion : &least;
        changed |= !portion_equal(&allocation->portion, wanted);
        allocation->portion = *wanted;
    }
    return changed;
}

static void follow_record(struct tenants *tenants, struct record *record,
                          const struct assignments *ledger)
{
    bool changed = false, failed = false;
    struct error err;

    if (record_is_damaged(record)) {
        record_take_assignments(record, ledger);
        changed = record->assignments.count > 0;
    }

    vec_foreach(assignment, &record->assignments) {
        const struct assignment *booked = assignments_find(ledger, assignment->claim_uid);
        const struct holder *holder = booked ? record_holder(record, booked) : NULL;

        if (holder && !record->pod) /* an earlier release wrote the record */
            record->pod = xstrdup(holder->pod);
        /* A pod keeps its limits when the ledger is lost. A claim that has moved to other cards
         * has left this record behind, and its slice is a newer record's. */
        if (assignment->mode == MODE_PHYSICAL ||
            (booked ? !has_same_cards(assignment, booked)
                    : records_run_claim(&tenants->records, assignment->claim_uid)))
            continue;

        changed |= update_amounts(assignment, booked);
        if ((changed || !record->applied) &&
            slices_write(tenants->slices_dir, assignment, &err) < 0) {
            log_error("%s", err.message);
            failed = true;
        }
    }
    record->applied = !failed;
    if (changed)
        tenants_save_if_possible(tenants, record);
}

void amounts_follow(struct tenants *tenants, const struct assignments *ledger)
{
    struct record *record;
    map_foreach(record, cursor, &tenants->records)
        follow_record(tenants, record, ledger);
}

static bool is_within_limits(const struct tenants *tenants, const struct assignment *assignment)
{
    const struct record *record;
    map_foreach(record, cursor, &tenants->records)
        if (!record->applied && assignments_find(&record->assignments, assignment->claim_uid))
            return false;

    vec_foreach(allocation, &assignment->allocations) {
        const struct portion *portion = &allocation->portion;
        struct slice_usage usage;

        if (slices_usage(tenants->slices_dir, assignment->claim_uid, allocation->gpu, &usage) < 0 ||
            slice_mib(portion->spills ? usage.resident_bytes : usage.memory_bytes) >
                portion->memory_limit_mib ||
            (portion->spills && slice_mib(usage.fixed_bytes) > portion->memory_request_mib))
            return false;
    }
    return true;
}

void amounts_over_limit(const struct tenants *tenants, const struct assignments *ledger,
                        struct strings *claim_uids)
{
    vec_foreach(assignment, ledger)
        if (assignment->shrunk_generation > 0 && !is_within_limits(tenants, assignment))
            strings_add(claim_uids, assignment->claim_uid);
}
