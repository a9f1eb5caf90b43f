/* A node with one card, and claims on it, for tests. */
#pragma once

#include "agent/guard.h"
#include "lib/base/testing.h"

#define CARD "GPU-0"
#define CARD_MIB 10000
#define NAMESPACE "team"

/* A claim, whose pod and handle are called after it. Its UID and its pod's are its name, and its
 * handle's UID is its name too. */
struct sketch {
    const char *name; /* one lower-case letter; NULL ends a list */
    int64_t mib;      /* 0: Physical */
};

struct handle_name {
    char text[32];
};

struct handle_name fixture_handle_name(const char *claim);

struct assignment *fixture_book(struct assignments *ledger, struct sketch claim);
struct record *fixture_wanted(const char *claim); /* with only the handle's names */
struct survey *fixture_survey(int64_t started_ms, int64_t used_mib);
DEFINE_CLEANUP(struct survey *, survey_free)
#define auto_survey auto_cleanup(survey_freep)
#define auto_ledger auto_cleanup(assignments_done)
#define auto_record auto_cleanup(record_freep)
