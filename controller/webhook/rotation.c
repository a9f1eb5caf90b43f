#include "controller/webhook/rotation.h"

static bool is_valid(const struct rotation *rotation, const struct identity *identity,
                     int64_t now_ms)
{
    struct error ignored;

    return identity_check(identity, rotation->host, now_ms, &ignored) == 0;
}

static bool is_trusted(const struct identity *identity, const struct strings *published)
{
    vec_foreach(bundle, published)
        if (!identity_trusted_by(identity, *bundle))
            return false;
    return published->count > 0;
}

static bool is_working(const struct rotation *rotation, const struct strings *published,
                       int64_t now_ms)
{
    return is_valid(rotation, &rotation->served, now_ms) &&
           is_trusted(&rotation->served, published);
}

static struct identity renew(const struct rotation *rotation, const struct identity *stored,
                             int64_t now_ms)
{
    struct identity fresh = identity_issue(rotation->host, now_ms);

    if (is_valid(rotation, stored, now_ms))
        identity_keep_trusting(&fresh, stored);
    identity_keep_trusting(&fresh, &rotation->served);
    return fresh;
}

static void maintain(const struct rotation *rotation, const struct identity *stored, int64_t now_ms,
                     struct rotation_step *step)
{
    auto_free char *issuer = identity_issuer(stored);

    if (identity_expires_ms(stored) - now_ms < ROTATION_RENEW_BEFORE_MS) {
        error_set(&step->reason, EKEYEXPIRED, "the certificate expires soon");
        step->store = renew(rotation, stored, now_ms);
    } else if (issuer && !text_equal(issuer, stored->authorities) &&
               now_ms - identity_issued_ms(stored) > ROTATION_OVERLAP_MS) {
        error_set(&step->reason, EKEYEXPIRED, "the earlier authority is no longer needed");
        step->store = identity_copy(stored);
        text_replace(&step->store.authorities, issuer);
    }
}

static bool should_switch(struct rotation *rotation, const struct identity *stored,
                          const struct strings *published, int64_t now_ms)
{
    bool waiting = !text_equal(stored->certificate, rotation->served.certificate);

    if (!is_working(rotation, published, now_ms))
        return waiting || !identity_trusted_by(&rotation->served, stored->authorities);
    if (!waiting || !is_trusted(stored, published)) {
        rotation->trusted_since_ms = 0;
        return false;
    }
    if (rotation->trusted_since_ms == 0)
        rotation->trusted_since_ms = now_ms;
    return now_ms - rotation->trusted_since_ms >= ROTATION_SETTLE_MS;
}

struct rotation_step rotation_next(struct rotation *rotation, const struct identity *stored,
                                   const struct strings *published, int64_t now_ms)
{
    struct rotation_step step = {0};

    if (identity_check(stored, rotation->host, now_ms, &step.reason) < 0) {
        step.store = renew(rotation, stored, now_ms);
    } else {
        maintain(rotation, stored, now_ms, &step);
        vec_foreach(bundle, published)
            step.publish |= !text_equal(*bundle, stored->authorities);
        step.serve = should_switch(rotation, stored, published, now_ms);
    }

    if (step.serve) {
        identity_done(&rotation->served);
        rotation->served = identity_copy(stored);
        rotation->trusted_since_ms = 0;
    }
    step.ready = is_working(rotation, published, now_ms);
    return step;
}
