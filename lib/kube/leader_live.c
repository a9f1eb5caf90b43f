#include "lib/kube/leader.h"

#include "lib/kube/relay_testing.h"

static const struct kube_resource leases = {"coordination.k8s.io/v1", "leases"};

struct candidate {
    struct leader *leader;
    int elected, deposed, resigned;
};

static void on_elected(void *data)
{
    ((struct candidate *)data)->elected++;
}

static void on_deposed(void *data)
{
    ((struct candidate *)data)->deposed++;
}

static void on_resigned(void *data)
{
    ((struct candidate *)data)->resigned++;
}

static void stand(struct candidate *candidate, struct kube *kube, const char *lease,
                  const char *identity)
{
    const struct leader_config config = {cluster.namespace, lease,      identity,
                                         on_elected,        on_deposed, candidate};

    *candidate = (struct candidate){.leader = leader_new(kube, &config)};
}

static json_t *read_lease(const char *name)
{
    return cluster_must(request_for(KUBE_GET, &leases, name), NULL);
}

static bool was_renewed(const char *name)
{
    auto_json json_t *lease = read_lease(name);

    return json_time_at(lease, "spec.renewTime") > json_time_at(lease, "spec.acquireTime");
}

TEST(one_of_two_leads_and_resigning_hands_over)
{
    struct candidate a, b;

    stand(&a, cluster.kube, "race", "a");
    stand(&b, cluster.kube, "race", "b");
    run_until(a.elected || b.elected);
    run_until(was_renewed("race"));
    assert_int_equal(a.elected + b.elected, 1);
    struct candidate *first = a.elected ? &a : &b, *second = a.elected ? &b : &a;
    assert_true(leader_is_current(first->leader));
    assert_false(leader_is_current(second->leader));

    leader_resign(first->leader, on_resigned, first);
    assert_false(leader_is_current(first->leader));
    run_until(first->resigned);
    auto_json json_t *released = read_lease("race");
    assert_string_not_equal(json_text_at(released, "spec.holderIdentity"), first == &a ? "a" : "b");

    run_until(second->elected);
    auto_json json_t *lease = read_lease("race");
    assert_string_equal(json_text_at(lease, "spec.holderIdentity"), second == &a ? "a" : "b");
    assert_int_equal(json_int_at(lease, "spec.leaseTransitions", 0), 1);
    assert_int_equal(first->deposed, 0);
    leader_free(a.leader);
    leader_free(b.leader);
}

TEST(a_leader_that_is_cut_off_steps_down_before_its_successor_starts)
{
    struct relay *relay = relay_new();
    struct candidate a, b;

    stand(&a, relay_kube(relay), "cut-off", "a");
    run_until(a.elected);
    stand(&b, cluster.kube, "cut-off", "b");
    relay_set(relay, RELAY_SILENT);
    run_until(a.deposed || b.elected);
    assert_int_equal(a.deposed, 1);
    assert_false(leader_is_current(a.leader));

    leader_resign(a.leader, on_resigned, &a);
    run_until(a.resigned);
    run_until(b.elected);
    assert_int_equal(a.elected, 1);
    leader_free(a.leader);
    leader_free(b.leader);
    relay_free(relay);
}

TEST(a_leader_whose_lease_is_taken_is_deposed_and_leaves_it_alone)
{
    struct candidate a;

    stand(&a, cluster.kube, "taken", "a");
    run_until(a.elected);
    cluster_do(request_for(KUBE_MERGE_PATCH, &leases, "taken"), "spec: {holderIdentity: other}");
    run_until(a.deposed);
    leader_resign(a.leader, on_resigned, &a);
    run_until(a.resigned);

    auto_json json_t *lease = read_lease("taken");
    assert_string_equal(json_text_at(lease, "spec.holderIdentity"), "other");
    leader_free(a.leader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_of_two_leads_and_resigning_hands_over),
        cmocka_unit_test(a_leader_that_is_cut_off_steps_down_before_its_successor_starts),
        cmocka_unit_test(a_leader_whose_lease_is_taken_is_deposed_and_leaves_it_alone),
    };

    return cmocka_run_group_tests(tests, cluster_setup, cluster_teardown);
}
