#include "controller/core/server.h"

#include "controller/core/nodefit.h"
#include "controller/core/setback.h"
#include "lib/api/extremes.h"
#include "lib/api/names.h"

const struct pod *server_of(const struct grant *leg)
{
    const struct pod *pod = map_get(&leg->cluster->pods, leg->server);

    return pod && pod->server && pod->handle ? pod : NULL;
}

struct grant *server_leg(const struct cluster *cluster, const char *key)
{
    const struct pointers *legs = multimap_get(&cluster->legs_by_server, key);

    return legs->count ? legs->items[0] : NULL;
}

static bool is_needed(const struct grant *leg)
{
    return leg && grant_has_holders(leg) && !grant_is_reserved(leg);
}

static bool lives(const struct pod *pod)
{
    return pod && pod->node && !pod->ended && !pod->meta.deleting;
}

static bool is_lost(const struct host *host)
{
    if (host->node)
        vec_foreach(taint, &host->node->taints)
            if (text_equal(taint->key, TAINT_UNREACHABLE))
                return true;
    return !host->node;
}

bool server_is_ready(const struct grant *leg)
{
    const struct pod *pod = server_of(leg);

    return lives(pod) && pod->server->ready && pod->server->address && !is_lost(leg->host);
}

bool servers_are_ready(const struct grant *grant)
{
    auto_legs struct legs legs = legs_held(grant);

    vec_foreach(leg, &legs)
        if (!server_is_ready(*leg))
            return false;
    return true;
}

/* That it has no room counts only once the scheduler agrees. */
bool server_is_shut_out(const struct grant *leg)
{
    if (!grant_is_remote(leg) || !is_needed(leg) || lives(server_of(leg)))
        return false;

    const struct pod *pod = server_of(leg);
    bool is_refused = pod && !pod->node && pod->server->trouble;
    return nodefit_of_server(leg->cluster, leg->host, !is_refused) != NODE_FITS;
}

void server_describe(const struct grant *leg, struct buffer *text)
{
    const struct pod *pod = server_of(leg);
    const char *error = map_get(&leg->cluster->server_errors, leg->server);

    buffer_printf(text, "its server on node %s ", leg->host->name);
    if (is_lost(leg->host))
        buffer_printf(text, "is out of reach, since that node does not answer");
    else if (error)
        buffer_printf(text, "cannot be started: %s", error);
    else if (pod && pod->server->trouble && !pod->meta.deleting)
        buffer_printf(text, "is not ready: %s", pod->server->trouble);
    else
        buffer_printf(text, "is not ready");
}

/* The claim's status remembers whether the leg's server has been up. */
static bool was_up(const struct grant *leg, const struct claim *claim)
{
    const struct condition *served = conditions_find(&claim->conditions, "Served");
    const struct pod *pod = server_of(leg);

    if (pod && pod->server->restarts)
        return true;
    if (served && !text_equal(served->reason, REASON_SERVER_STARTING))
        vec_foreach(allocation, &claim->allocations)
            if (grant_is_on(leg, allocation->gpu))
                return true;
    return false;
}

/* Returns the weightiest reason, or NULL if all are ready. */
static const char *describe_unready(const struct legs *legs, const struct claim *claim,
                                    struct buffer *text)
{
    bool lost = false, down = false;

    vec_foreach(leg, legs) {
        if (server_is_ready(*leg))
            continue;

        auto_buffer struct buffer one = {0};
        server_describe(*leg, &one);
        if (!strstr(buffer_text(text), one.data)) /* a node may have several */
            buffer_printf(text, "%s%s", text->length ? "; " : "", one.data);
        lost |= is_lost((*leg)->host);
        down |= was_up(*leg, claim);
    }
    return lost ? "NodeLost" : down ? "ServerDown" : text->length ? REASON_SERVER_STARTING : NULL;
}

/* Of legs whose servers are ready. One such link is enough to tell of. */
static bool describe_lost_link(const struct legs *legs, struct buffer *text)
{
    const struct grant *lead = legs->items[0];
    const struct assignment *part = lead->parts.items;

    vec_foreach(holder, &part->holders) {
        const struct pod *pod =
            cluster_pod(lead->cluster, part->namespace, holder->pod, holder->pod_uid);
        const struct remote_end *end = pod ? cluster_end_of(lead->cluster, pod) : NULL;

        vec_foreach(leg, legs) {
            const struct remote_end *server = cluster_end_of(lead->cluster, server_of(*leg));

            if (!end || !server || !strings_contain(&end->unreachable, server->key))
                continue;
            buffer_printf(text,
                          "pod %s has lost its link to the server on node %s, which is ready; this "
                          "clears when a process of that pod next reaches it",
                          holder->pod, (*leg)->host->name);
            return true;
        }
    }
    return false;
}

void servers_add_condition(const struct grant *grant, const struct claim *claim,
                           struct conditions *conditions)
{
    if (!grant_is_remote(grant) || !is_needed(grant))
        return;
    auto_legs struct legs legs = legs_held(grant);
    auto_buffer struct buffer text = {0};
    const char *reason = describe_unready(&legs, claim, &text);

    if (reason)
        conditions_add(conditions, "Served", false, reason, text.data);
    else if (describe_lost_link(&legs, &text))
        conditions_add(conditions, "Served", false, "LinkLost", text.data);
    else
        conditions_add(conditions, "Served", true, "Served", "its servers are ready");
}

bool server_has_key(const struct cluster *cluster, const char *key)
{
    const struct pod *pod = map_get(&cluster->pods, key);

    return pod ? pod->server != NULL : text_starts_with(key, SERVER_NAMESPACE "/");
}

enum server_step server_next_step(const struct cluster *cluster, const char *key)
{
    const struct grant *leg = server_leg(cluster, key);
    const struct pod *pod = map_get(&cluster->pods, key);

    if (!pod)
        return is_needed(leg) && legs_are_committed(leg) && !server_is_shut_out(leg)
                   ? SERVER_STEP_CREATE
                   : SERVER_STEP_NONE;
    if (pod->meta.deleting)
        return SERVER_STEP_NONE;
    if (!is_needed(leg) || pod->ended || !pod->handle)
        return SERVER_STEP_DELETE;

    const struct handle *handle = cluster_handle_of(cluster, pod);
    if (!handle)
        return SERVER_STEP_CREATE_HANDLE;
    return handle->node || handle->meta.deleting ? SERVER_STEP_NONE : SERVER_STEP_ALLOCATE;
}

int64_t server_pause_ms(struct cluster *cluster, const char *key, int64_t now_ms)
{
    static const struct patience patience = {.first_ms = 5000, .longest_ms = 300000};
    const struct pod *pod = map_get(&cluster->pods, key);

    setbacks_expire(cluster, now_ms);
    if (!pod->ended || !is_needed(server_leg(cluster, key)))
        return 0;
    return larger(setback_note(cluster, pod, patience, now_ms) - now_ms, 0);
}
