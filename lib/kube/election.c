#include "lib/kube/election.h"

#include "lib/base/text.h"

void election_done(struct election *election)
{
    text_replace(&election->rival, NULL);
}

bool election_is_current(const struct election *election, int64_t now_ms)
{
    return election->state == ELECTION_LEADING && now_ms < election->deadline_ms;
}

void election_tick(struct election *election, int64_t now_ms)
{
    if (election->state == ELECTION_LEADING && !election_is_current(election, now_ms))
        election->state = ELECTION_OVER;
}

static void note_rival(struct election *election, const struct lease *lease, int64_t now_ms)
{
    if (text_equal(election->rival, lease->holder) &&
        election->rival_renew_time == lease->renew_time)
        return;
    text_replace(&election->rival, lease->holder);
    election->rival_renew_time = lease->renew_time;
    election->rival_expires_ms =
        now_ms + (lease->duration_ms > 0 ? lease->duration_ms : ELECTION_LEASE_MS);
}

bool election_observe(struct election *election, const struct lease *lease, int64_t now_ms)
{
    bool ours = lease && text_equal(lease->holder, election->identity);

    election_tick(election, now_ms);
    if (election->state == ELECTION_LEADING && lease && !ours)
        election->state = ELECTION_OVER;
    if (election->state != ELECTION_STANDING)
        return election->state == ELECTION_LEADING;

    /* Whoever held a Lease that has been deleted does not know of it yet. */
    if (!lease)
        return !election->rival || now_ms >= election->rival_expires_ms;
    if (ours || text_empty(lease->holder))
        return true;
    note_rival(election, lease, now_ms);
    return now_ms >= election->rival_expires_ms;
}

void election_written(struct election *election, int64_t sent_ms, int64_t now_ms)
{
    /* Rivals may have seen the write as soon as it was sent, so our time runs from then. */
    int64_t deadline_ms = sent_ms + ELECTION_RENEW_DEADLINE_MS;

    election_tick(election, now_ms);
    if (election->state == ELECTION_OVER || now_ms >= deadline_ms)
        return;
    election->state = ELECTION_LEADING;
    election->deadline_ms = deadline_ms;
}
