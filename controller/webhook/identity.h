/* The webhook's TLS identity. Each is signed by an authority of its own, whose key is thrown away,
 * so no key that can sign is ever stored. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

#define IDENTITY_LIFETIME_MS (INT64_C(365) * 24 * 3600 * 1000)

/* All PEM, and owned. Any may be NULL or rubbish until identity_check has passed. */
struct identity {
    char *authorities; /* to be trusted: the certificate's own first, then earlier ones */
    char *certificate, *key;
};

struct identity identity_issue(const char *host, int64_t now_ms);
struct identity identity_copy(const struct identity *identity);
void identity_done(struct identity *identity);

/* Checks that the parts belong together, are for `host` and have not expired. It forgives a start
 * in the future, so that replicas whose clocks differ do not replace each other's work. */
int identity_check(const struct identity *identity, const char *host, int64_t now_ms,
                   struct error *err);

/* Of an identity that has passed the check. */
int64_t identity_issued_ms(const struct identity *identity);
int64_t identity_expires_ms(const struct identity *identity);

/* The first of its authorities, or NULL if it has none. Free it. */
char *identity_issuer(const struct identity *identity);

bool identity_trusted_by(const struct identity *identity, const char *bundle);

/* Adds the issuer of `earlier` to the authorities, if it has one that is not there yet. */
void identity_keep_trusting(struct identity *identity, const struct identity *earlier);
