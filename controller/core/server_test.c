/* The life of a remote claim's servers, and the keys and addresses that its ends are told. */

#include "controller/core/server.h"

#include "controller/core/books.h"
#include "controller/core/world_testing.h"
#include "lib/base/timestamp.h"

#define ON_CPU "nodeSelector: {host: cpu}"

/* The claim x has the cards of a and b, and its pod p runs on cpu. */
static struct world *served(void)
{
    struct world *world = world_new();

    world_add_node(world, "a", 2, 16);
    world_add_node(world, "b", 1, 16);
    world_add_cpu_node(world, "cpu");
    world_claim(world, "x", "{locality: Remote, count: 3, limits: {memory: 1Gi}}");
    world_pod(world, "p", "x", ON_CPU);
    world_answer_orders(world);
    return world;
}

static const struct host *host(const struct world *world, const char *name)
{
    return map_get(&world->cluster.hosts, name);
}

static const struct remote_orders *orders(struct world *world, const char *node)
{
    world_settle(world);
    return &host(world, node)->gpunode->orders;
}

static const struct pod *server_on(const struct world *world, const char *node)
{
    return server_of(host(world, node)->grants.items[0]);
}

static void delete_server_on(struct world *world, const char *node)
{
    auto_free char *key = xstrdup(server_on(world, node)->meta.key);

    world_delete(world, "Pod", key);
}

static const char *key_of(const struct world *world, const struct pod *pod)
{
    return cluster_end_of(&world->cluster, pod)->key;
}

/* "Reason: message", which also goes into the claim's status as the controller would put it. */
static const char *condition(struct world *world)
{
    static char text[512];
    auto_cleanup(conditions_done) struct conditions conditions = {0};

    world_settle(world);
    const struct claim *claim = world_find_claim(world, "x");
    servers_add_condition(books_grant_of_claim(&world->cluster, claim->meta.uid), claim,
                          &conditions);
    if (!conditions.count)
        return "none";
    (void)snprintf(text, sizeof text, "%s: %s", conditions.items->reason,
                   conditions.items->message);
    world_edit(
        world, "GPUClaim", "x",
        "status: {allocations: [{gpu: b-0, model: M16}], conditions: [{type: Served, reason: %s}]}",
        conditions.items->reason);
    return text;
}

TEST(each_end_is_told_of_the_other)
{
    auto_world struct world *world = served();
    const struct client_order *client = orders(world, "cpu")->clients.items;
    const char *key = key_of(world, world_find_pod(world, "p"));

    assert_null(client->waits);
    assert_string_equal(client->key, key);
    assert_int_equal(client->servers.count, 2);
    assert_int_equal(client->servers.items[0].gpus.count, 2);
    assert_string_equal(client->servers.items[1].gpus.items[0], "b-0");
    assert_string_equal(client->servers.items[1].address, server_on(world, "b")->server->address);
    assert_string_equal(client->servers.items[1].key, key_of(world, server_on(world, "b")));
    assert_string_equal(orders(world, "b")->servers.items->clients.items->key, key);

    int64_t generation = host(world, "cpu")->generation + host(world, "a")->generation;
    world_restart(world);
    world_answer_orders(world);
    assert_int_equal(host(world, "cpu")->generation + host(world, "a")->generation, generation);
}

TEST(a_server_lets_in_only_the_pods_that_hold_its_claim)
{
    auto_world struct world *world = served();

    world_pod(world, "stranger",
              "{locality: Remote, limits: {memory: 1Gi}, selector: {uuids: [b-0]}}", ON_CPU);
    world_pod(world, "q", "x", ON_CPU);
    world_answer_orders(world);
    const struct server_order *of_a = orders(world, "a")->servers.items;
    assert_int_equal(of_a->clients.count, 2);

    world_delete(world, "Pod", "p");
    of_a = orders(world, "a")->servers.items;
    assert_int_equal(of_a->clients.count, 1);
    assert_string_equal(of_a->clients.items->key, key_of(world, world_find_pod(world, "q")));
    assert_int_equal(orders(world, "cpu")->clients.count, 2);

    world_delete(world, "GPUClaim", "x");
    assert_int_equal(orders(world, "a")->servers.count, 0);
    assert_int_equal(orders(world, "cpu")->clients.count, 1);
    assert_int_equal(map_count(&world->cluster.pods), 2); /* the stranger and its server */
}

TEST(only_its_own_agent_gives_a_client_its_key_and_a_lost_report_revokes_nothing)
{
    auto_world struct world *world = served();
    auto_free char *key = xstrdup(key_of(world, world_find_pod(world, "p")));

    world_edit(world, "GPUNode", "a", "status: {remote: [{podUID: %s, key: '%043d='}]}",
               world_find_pod(world, "p")->meta.uid, 0);
    world_delete(world, "GPUNode", "cpu");
    assert_string_equal(orders(world, "b")->servers.items->clients.items->key, key);
}

TEST(a_client_waits_for_its_servers_and_they_end_with_the_last)
{
    auto_world struct world *world = served();

    world_delete(world, "Pod", "p");
    assert_string_equal(condition(world), "none");
    assert_int_equal(map_count(&world->cluster.pods), 0);

    world->servers_stall = true;
    world_pod(world, "p", "x", ON_CPU);
    assert_contains(condition(world),
                    "ServerStarting: its server on node a is not ready; its server on node b");
    assert_null(world_find_pod(world, "p")->node);
    world->servers_stall = false;
    delete_server_on(world, "a");
    delete_server_on(world, "b");
    assert_string_equal(condition(world), "Served: its servers are ready");
    assert_string_equal(world_find_pod(world, "p")->node, "cpu");
    world_put(world, "GPUNode", "cpu", "spec: {}, status: {remote: [{podUID: %s, key: '%043d='}]}",
              world_find_pod(world, "p")->meta.uid, 0);
    assert_contains(orders(world, "cpu")->clients.items->waits, "does not have its key yet");
}

TEST(a_client_that_names_its_node_has_its_handle_before_its_servers)
{
    auto_world struct world *world = served();

    world_delete(world, "Pod", "p");
    assert_string_equal(condition(world), "none");
    world->servers_stall = true;
    world_pod(world, "p", "x", "nodeName: cpu");
    assert_contains(condition(world), "ServerStarting");

    const struct handle *handle = cluster_handle_of(&world->cluster, world_find_pod(world, "p"));
    assert_true(handle && handle_is_remote(handle));
}

TEST(a_server_that_dies_is_replaced_and_the_claim_shows_it)
{
    auto_world struct world *world = served();
    auto_free char *old_key = xstrdup(key_of(world, server_on(world, "b")));

    assert_contains(condition(world), "Served");
    world->servers_stall = true;
    world_edit(world, "Pod", server_on(world, "b")->meta.key, "status: {phase: Failed}");
    assert_string_equal(condition(world), "ServerDown: its server on node b is not ready");
    assert_non_null(orders(world, "cpu")->clients.items->waits);

    world_edit(world, "Pod", server_on(world, "b")->meta.key,
               "status: {conditions: [{type: Ready, status: 'True'}]}");
    world_answer_orders(world);
    assert_contains(condition(world), "Served");
    assert_string_not_equal(orders(world, "cpu")->clients.items->servers.items[1].key, old_key);
    assert_int_equal(world->evictions, 0);
}

/* Returns how long it is kept. */
static int64_t refuse_server_on_b(struct world *world)
{
    auto_free char *key = xstrdup(server_on(world, "b")->meta.key);
    int64_t began_ms = world->now_ms;

    world_edit(world, "Pod", key,
               "metadata: {creationTimestamp: '%s'}, status: {phase: Failed, message: rejected}",
               timestamp_seconds(began_ms).text);
    assert_contains(condition(world), "its server on node b is not ready: rejected");
    for (; server_on(world, "b")->ended; world_settle(world))
        world->now_ms += 1000;
    return world->now_ms - began_ms;
}

TEST(a_server_that_its_kubelet_refuses_is_made_ever_more_rarely)
{
    static const int64_t waits_s[] = {5, 10, 20, 40, 80, 160, 300, 300};
    auto_world struct world *world = served();

    for (size_t i = 0; i < ARRAY_SIZE(waits_s); i++)
        assert_int_equal(refuse_server_on_b(world), 1000 * waits_s[i]);
    world->now_ms += 3600000;
    assert_int_equal(refuse_server_on_b(world), 5000);

    /* One that nobody needs goes at once. */
    world_edit(world, "Pod", server_on(world, "b")->meta.key,
               "metadata: {creationTimestamp: '%s'}, status: {phase: Failed}",
               timestamp_seconds(world->now_ms).text);
    world_delete(world, "Pod", "p");
    world_settle(world);
    assert_int_equal(map_count(&world->cluster.pods), 0);
}

TEST(a_cut_link_and_a_lost_node_show)
{
    auto_world struct world *world = served();
    const struct pod *pod = world_find_pod(world, "p");

    world_edit(world, "GPUNode", "cpu",
               "status: {remote: [{podUID: %s, key: '%s', unreachable: [other, '%s']}]}",
               pod->meta.uid, key_of(world, pod), key_of(world, server_on(world, "b")));
    assert_contains(condition(world), "LinkLost: pod p has lost its link to the server on node b");
    world_answer_orders(world);
    assert_contains(condition(world), "Served");
    world_edit(world, "Node", "b",
               "spec: {taints: [{key: " TAINT_UNREACHABLE ", effect: NoSchedule}]}");
    assert_contains(condition(world), "NodeLost: its server on node b is out of reach");
    assert_int_equal(world->evictions, 0);
}

TEST(a_cordon_spares_the_client_and_a_drain_evicts_it)
{
    auto_world struct world *world = served();

    world_add_node(world, "c", 1, 16);
    world_edit(world, "Node", "b", "spec: {unschedulable: true}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "remote: a-0 a-1 b-0");
    world_pod(world, "q", "x", ON_CPU);
    assert_contains(world_outcome_of_pod(world, "q"), "served from b, a node that is cordoned");
    delete_server_on(world, "b");
    assert_string_equal(world_outcome_of_pod(world, "p"), "gone");
    assert_string_equal(world_outcome_of_pod(world, "q"), "remote: a-0 a-1 c-0");
}

TEST(a_client_whose_ledger_is_lost_gets_other_cards_and_runs_on)
{
    auto_world struct world *world = served();

    world_add_node(world, "c", 1, 16);
    world_delete(world, "GPUNode", "b");
    world_answer_orders(world);
    assert_string_equal(world_outcome_of_pod(world, "p"), "remote: a-0 a-1 c-0");
    assert_string_equal(orders(world, "cpu")->clients.items->servers.items[1].node, "c");
    assert_int_equal(map_count(&world->cluster.pods), 3);
}

TEST(with_no_others_free_it_is_evicted)
{
    auto_world struct world *world = served();

    world_delete(world, "GPUNode", "b");
    assert_string_equal(world_outcome_of_pod(world, "p"), "gone");
    assert_int_equal(world->evictions, 1);
}

static struct world *with_servers(const char *settings)
{
    struct world *world = world_new();

    world_set_servers(world, settings);
    world_add_node(world, "a", 1, 16);
    world_add_cpu_node(world, "cpu");
    return world;
}

#define ONE_CPU "{\"image\": \"i\", \"resources\": {\"requests\": {\"cpu\": \"1\"}}}"
#define HOG(node) \
    "spec: {nodeName: " node ", containers: [{name: m, resources: {requests: {cpu: '8'}}}]}"

TEST(a_node_with_no_room_for_a_server_serves_once_it_has)
{
    auto_world struct world *world = with_servers(ONE_CPU);

    world_put(world, "Pod", "hog", HOG("a"));
    world_pod(world, "p", "{locality: Remote}", ON_CPU);
    assert_contains(world_outcome_of_pod(world, "p"), "has no room");
    world_delete(world, "Pod", "hog");
    assert_string_equal(world_outcome_of_pod(world, "p"), "remote: a-0");
}

TEST(a_server_that_loses_its_room_is_placed_again)
{
    auto_world struct world *world = with_servers(ONE_CPU);

    world->servers_wait = true;
    world_pod(world, "p", "{locality: Remote}", ON_CPU);
    assert_string_equal(world_outcome_of_pod(world, "p"), "remote: a-0");
    world->servers_wait = false;
    world_add_node(world, "b", 1, 16);
    world_put(world, "Pod", "hog", HOG("a"));
    world_edit(world, "Pod", server_on(world, "a")->meta.key,
               "metadata: {annotations: {tried: again}}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "remote: b-0");
    assert_string_equal(world_find_pod(world, "p")->node, "cpu");
}

TEST(servers_tolerate_what_they_are_told_to_and_clients_go_where_agents_are)
{
    auto_world struct world *world =
        with_servers("{\"image\": \"i\", \"tolerations\": [{\"key\": \"dedicated\", \"operator\": "
                     "\"Exists\"}], \"clientNodes\": {\"host\": \"a\"}}");

    world_edit(world, "Node", "a", "spec: {taints: [{key: dedicated, effect: NoSchedule}]}");
    world_claim(world, "x", "{locality: Remote}");
    assert_string_equal(world_outcome_of_claim(world, "x"), "remote: a-0");
    world_pod(world, "p", "x", ON_CPU);
    assert_contains(world_outcome_of_pod(world, "p"), "runs no gpupool agent");
}

TEST(added_cards_whose_server_cannot_start_cost_the_job_nothing)
{
    auto_world struct world *world = served();

    world_add_node(world, "c", 1, 16);
    world->servers_wait = true;
    world_edit(world, "GPUClaim", "x", "spec: {count: 4}");
    assert_string_equal(world_outcome_of_claim(world, "x"), "remote: a-0 a-1 b-0 c-0");
    world->servers_wait = false;
    world_add_node(world, "d", 1, 16);
    world_edit(world, "Node", "c", "spec: {unschedulable: true}");
    assert_string_equal(world_outcome_of_pod(world, "p"), "remote: a-0 a-1 b-0 d-0");
    assert_int_equal(world->evictions, 0);
}

TEST(a_higher_count_stays_in_its_pool)
{
    auto_world struct world *world = served();

    world_put(
        world, "GPUPool", "default",
        "spec: {nodeSelector: {matchExpressions: [{key: host, operator: In, values: [a, b]}]}}");
    world_put(world, "GPUPool", "other", "spec: {}");
    world_add_node(world, "c", 1, 16);
    world_edit(world, "GPUClaim", "x", "spec: {count: 4}");
    world_settle(world);
    assert_int_equal(host(world, "c")->grants.count, 0);
    assert_int_equal(world->evictions, 0);
}

TEST(with_remote_turned_off_an_idle_remote_claim_takes_no_pod)
{
    auto_world struct world *world = served();

    world_delete(world, "Pod", "p");
    world_settle(world);
    world->cluster.runs_no_servers = true;
    world_pod(world, "q", "x", ON_CPU);
    assert_contains(world_outcome_of_pod(world, "q"), "remote.enabled");
}

TEST(a_lower_count_hides_cards_from_new_processes)
{
    auto_world struct world *world = served();

    world_edit(world, "GPUClaim", "x", "spec: {count: 1}");
    assert_int_equal(orders(world, "cpu")->clients.items->servers.count, 1);
    assert_int_equal(orders(world, "cpu")->clients.items->servers.items->gpus.count, 1);
    assert_non_null(server_on(world, "b"));
}

TEST(a_client_answers_for_its_server)
{
    auto_world struct world *world = served();

    world_edit(world, "GPUNode", "b",
               "status: {offenders: [{podUID: %s, claimUID: x, message: m}]}",
               server_on(world, "b")->meta.uid);
    assert_string_equal(world_outcome_of_pod(world, "p"), "gone");
}

TEST(a_client_that_the_scheduler_leaves_unbound_gives_its_cards_back)
{
    auto_world struct world *world = served();

    world->scheduler_off = true;
    world_pod(world, "q", "{locality: Remote, limits: {memory: 1Gi}}", ON_CPU);
    assert_contains(world_outcome_of_pod(world, "q"), "remote: ");
    world->now_ms += 60000;
    assert_contains(world_outcome_of_pod(world, "q"), "a node that the scheduler refused");
    world->scheduler_off = false;
    world->now_ms += 20000;
    assert_contains(world_outcome_of_pod(world, "q"), "remote: ");
    assert_string_equal(world_find_pod(world, "q")->node, "cpu");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_end_is_told_of_the_other),
        cmocka_unit_test(a_server_lets_in_only_the_pods_that_hold_its_claim),
        cmocka_unit_test(
            only_its_own_agent_gives_a_client_its_key_and_a_lost_report_revokes_nothing),
        cmocka_unit_test(a_client_waits_for_its_servers_and_they_end_with_the_last),
        cmocka_unit_test(a_client_that_names_its_node_has_its_handle_before_its_servers),
        cmocka_unit_test(a_server_that_dies_is_replaced_and_the_claim_shows_it),
        cmocka_unit_test(a_server_that_its_kubelet_refuses_is_made_ever_more_rarely),
        cmocka_unit_test(a_cut_link_and_a_lost_node_show),
        cmocka_unit_test(a_cordon_spares_the_client_and_a_drain_evicts_it),
        cmocka_unit_test(a_client_whose_ledger_is_lost_gets_other_cards_and_runs_on),
        cmocka_unit_test(with_no_others_free_it_is_evicted),
        cmocka_unit_test(a_node_with_no_room_for_a_server_serves_once_it_has),
        cmocka_unit_test(a_server_that_loses_its_room_is_placed_again),
        cmocka_unit_test(servers_tolerate_what_they_are_told_to_and_clients_go_where_agents_are),
        cmocka_unit_test(added_cards_whose_server_cannot_start_cost_the_job_nothing),
        cmocka_unit_test(a_higher_count_stays_in_its_pool),
        cmocka_unit_test(with_remote_turned_off_an_idle_remote_claim_takes_no_pod),
        cmocka_unit_test(a_lower_count_hides_cards_from_new_processes),
        cmocka_unit_test(a_client_answers_for_its_server),
        cmocka_unit_test(a_client_that_the_scheduler_leaves_unbound_gives_its_cards_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
