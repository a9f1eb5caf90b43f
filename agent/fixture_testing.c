#include "agent/fixture_testing.h"

struct handle_name fixture_handle_name(const char *claim)
{
    struct handle_name name;
    snprintf(name.text, sizeof name.text, "gpupool-000000000000000%c", claim[0]);
    return name;
}

struct assignment *fixture_book(struct assignments *ledger, struct sketch claim)
{
    int64_t mib = claim.mib ? claim.mib : CARD_MIB;
    struct assignment *assignment = vec_add(ledger);

    assignment->namespace = xstrdup(NAMESPACE);
    assignment->claim = xstrdup(claim.name);
    assignment->pool = xstrdup("default");
    assignment->mode = claim.mib ? MODE_VIRTUAL : MODE_PHYSICAL;
    text_copy(assignment->claim_uid, sizeof assignment->claim_uid, claim.name);
    text_copy(assignment->grant, sizeof assignment->grant, claim.name);
    *vec_add(&assignment->allocations) = (struct allocation){
        .gpu = xstrdup(CARD), .model = xstrdup("T"), .portion = {mib, mib, 0, 0}};

    struct holder *holder = vec_add(&assignment->holders);
    holder->handle = xstrdup(fixture_handle_name(claim.name).text);
    holder->pod = xstrdup(claim.name);
    text_copy(holder->pod_uid, sizeof holder->pod_uid, claim.name);
    return assignment;
}

struct record *fixture_wanted(const char *claim)
{
    return record_new(NAMESPACE, fixture_handle_name(claim).text, claim);
}

struct survey *fixture_survey(int64_t started_ms, int64_t used_mib)
{
    struct survey *survey = xnew(struct survey);

    survey->started_ms = started_ms;
    survey->driver_root = xstrdup("/");
    survey->driver_version = xstrdup("9");
    *vec_add(&survey->cards) = (struct card){
        .gpu = {.uuid = xstrdup(CARD), .model = xstrdup("T"), .memory_mib = CARD_MIB},
        .used_mib = used_mib,
    };
    return survey;
}
