#include "lib/kube/leader.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/timestamp.h"
#include "lib/kube/client_private.h"
#include "lib/kube/election.h"
#include "lib/net/timer.h"

/* Leaves time for a second try, on a new connection, before the renew deadline. */
#define REQUEST_TIMEOUT_MS (ELECTION_RENEW_DEADLINE_MS / 2)
#define RESIGN_TIMEOUT_MS 1800

/* A takeover is late by up to twice this: in seeing the last renewal, and in seeing it expire. */
#define STANDBY_READ_MS 500

static const struct kube_resource leases = {"coordination.k8s.io/v1", "leases"};

struct leader {
    struct kube *kube;
    struct leader_config config;
    struct election election;
    enum election_state announced;
    struct kube_call *call;
    struct timer *next_round, *deadline;
    int64_t round_started_ms, write_sent_ms;

    struct timer *resign_deadline;
    void (*resigned)(void *data);
    void *resigned_data;
};

static void send_request(struct leader *leader, enum kube_verb verb, const json_t *body,
                         kube_reply_fn *done)
{
    const struct kube_request request = {
        .verb = verb,
        .resource = &leases,
        .namespace = leader->config.namespace,
        .name = verb == KUBE_CREATE ? NULL : leader->config.name,
        .body = body,
        .timeout_ms = REQUEST_TIMEOUT_MS,
    };

    leader->call = kube_send(leader->kube, &request, done, leader);
}

static void stop(struct leader *leader)
{
    kube_cancel(take(leader->call));
    timer_stop(leader->next_round);
    timer_stop(leader->deadline);
}

/* Brings the timers and the owner up to date. The owner may free the elector, so call it last. */
static void settle(void *data)
{
    struct leader *leader = data;
    int64_t now_ms = clock_monotonic_ms();

    election_tick(&leader->election, now_ms);
    enum election_state state = leader->election.state;
    if (state == ELECTION_LEADING)
        timer_start(leader->deadline, leader->election.deadline_ms - now_ms);
    else if (state == ELECTION_OVER)
        stop(leader);

    if (state == leader->announced)
        return;
    leader->announced = state;
    void (*announce)(void *) =
        state == ELECTION_LEADING ? leader->config.elected : leader->config.deposed;
    if (announce)
        announce(leader->config.data);
}

static void end_round(struct leader *leader, int64_t period_ms)
{
    timer_start(leader->next_round, leader->round_started_ms + period_ms - clock_monotonic_ms());
    settle(leader);
}

static void warn(const struct leader *leader, const char *action, const struct kube_reply *reply)
{
    log_warn("%s Lease %s/%s: %s", action, leader->config.namespace, leader->config.name,
             reply->message);
}

static void on_written(const struct kube_reply *reply, void *data)
{
    struct leader *leader = data;

    leader->call = NULL;
    if (kube_succeeded(reply))
        election_written(&leader->election, leader->write_sent_ms, clock_monotonic_ms());
    else if (reply->status != 409) /* a rival was quicker */
        warn(leader, "write", reply);
    end_round(leader, ELECTION_RETRY_MS);
}

/* A copy of the Lease with these fields of its spec replaced; it takes `fields`. The copy keeps the
 * resourceVersion, which makes its write a compare-and-swap. */
static json_t *amend(const json_t *lease, json_t *fields)
{
    json_t *copy = xcheck(json_deep_copy(lease));

    json_object_update_missing(fields, json_at(copy, "spec"));
    json_object_set_new(copy, "spec", fields);
    return copy;
}

static bool is_ours(const struct leader *leader, const json_t *lease)
{
    return text_equal(json_text_at(lease, "spec.holderIdentity"), leader->config.identity);
}

static void write_lease(struct leader *leader, const json_t *old)
{
    struct timestamp now = timestamp_micro(clock_wall_ms());
    auto_json json_t *blank = json_build("{ss ss s{ss}}", "apiVersion", leases.api_version, "kind",
                                         "Lease", "metadata", "name", leader->config.name);
    json_t *fields =
        json_build("{ss si ss}", "holderIdentity", leader->config.identity, "leaseDurationSeconds",
                   ELECTION_LEASE_MS / 1000, "renewTime", now.text);

    if (!is_ours(leader, old)) {
        int64_t transitions = old ? json_int_at(old, "spec.leaseTransitions", 0) + 1 : 0;
        json_object_set_new(fields, "acquireTime", json_string(now.text));
        json_object_set_new(fields, "leaseTransitions", json_integer(transitions & INT32_MAX));
    }
    auto_json json_t *lease = amend(old ? old : blank, fields);
    leader->write_sent_ms = clock_monotonic_ms();
    send_request(leader, old ? KUBE_UPDATE : KUBE_CREATE, lease, on_written);
}

static void on_read(const struct kube_reply *reply, void *data)
{
    struct leader *leader = data;
    const json_t *found = kube_succeeded(reply) ? reply->body : NULL;
    const struct lease lease = {
        .holder = json_text_at(found, "spec.holderIdentity"),
        .renew_time = json_time_at(found, "spec.renewTime"),
        .duration_ms = (json_int_at(found, "spec.leaseDurationSeconds", 0) & INT32_MAX) * 1000,
    };

    leader->call = NULL;
    if (!found && reply->status != 404) {
        warn(leader, "read", reply);
        end_round(leader, ELECTION_RETRY_MS);
    } else if (election_observe(&leader->election, found ? &lease : NULL, clock_monotonic_ms())) {
        write_lease(leader, found);
    } else {
        end_round(leader, STANDBY_READ_MS);
    }
}

static void begin_round(void *data)
{
    struct leader *leader = data;

    leader->round_started_ms = clock_monotonic_ms();
    send_request(leader, KUBE_GET, NULL, on_read);
}

static void end_resignation(void *data)
{
    struct leader *leader = data;

    stop(leader);
    timer_stop(leader->resign_deadline);
    if (leader->resigned)
        leader->resigned(leader->resigned_data);
}

static void on_read_to_resign(const struct kube_reply *reply, void *data);

static void on_handed_back(const struct kube_reply *reply, void *data)
{
    struct leader *leader = data;

    leader->call = NULL;
    if (reply->status == 409) /* the renewal that we abandoned went through after all */
        send_request(leader, KUBE_GET, NULL, on_read_to_resign);
    else
        end_resignation(leader);
}

static void on_read_to_resign(const struct kube_reply *reply, void *data)
{
    struct leader *leader = data;

    leader->call = NULL;
    if (!kube_succeeded(reply) || !is_ours(leader, reply->body)) {
        end_resignation(leader);
        return;
    }
    auto_json json_t *lease = amend(reply->body, json_build("{ss}", "holderIdentity", ""));
    send_request(leader, KUBE_UPDATE, lease, on_handed_back);
}

void leader_resign(struct leader *leader, void (*done)(void *data), void *data)
{
    stop(leader);
    leader->election.state = leader->announced = ELECTION_OVER;
    leader->resigned = done;
    leader->resigned_data = data;
    timer_start(leader->resign_deadline, RESIGN_TIMEOUT_MS);
    send_request(leader, KUBE_GET, NULL, on_read_to_resign);
}

struct leader *leader_new(struct kube *kube, const struct leader_config *config)
{
    struct leader *leader = xnew(struct leader);

    *leader = (struct leader){
        .kube = kube_new_sibling(kube),
        .config = *config,
        .election.identity = config->identity,
        .next_round = timer_new(kube_base(kube), begin_round, leader),
        .deadline = timer_new(kube_base(kube), settle, leader),
        .resign_deadline = timer_new(kube_base(kube), end_resignation, leader),
    };
    begin_round(leader);
    return leader;
}

void leader_free(struct leader *leader)
{
    if (!leader)
        return;
    kube_free(leader->kube);
    timer_free(leader->next_round);
    timer_free(leader->deadline);
    timer_free(leader->resign_deadline);
    election_done(&leader->election);
    free(leader);
}

bool leader_is_current(const struct leader *leader)
{
    return election_is_current(&leader->election, clock_monotonic_ms());
}
