#include "controller/webhook/rotation.h"

#include "lib/base/testing.h"

#define HOST "gpupool-webhook.gpupool-system.svc"
#define START_MS INT64_C(1800000000000)
#define auto_identity auto_cleanup(identity_done)

/* Replicas that take turns on one Secret and one caBundle. */
struct world {
    struct identity stored;
    char *bundle;
    struct rotation replicas[3];
    int64_t now_ms;
    int writes;
};

static void world_done(struct world *world)
{
    identity_done(&world->stored);
    free(world->bundle);
    for (size_t i = 0; i < ARRAY_SIZE(world->replicas); i++)
        identity_done(&world->replicas[i].served);
}

static bool take_turn(struct world *world, struct rotation *replica)
{
    const struct strings published = {&world->bundle, 1};
    struct rotation_step step = rotation_next(replica, &world->stored, &published, world->now_ms);

    world->writes += step.publish || step.store.key;
    if (step.publish) {
        text_replace(&world->bundle, world->stored.authorities);
    } else if (step.store.key) {
        identity_done(&world->stored);
        world->stored = identity_copy(&step.store);
    }
    identity_done(&step.store);
    return step.ready;
}

/* Gives each replica a turn a second. Returns the number of turns on which one was not ready. */
static int run(struct world *world, int seconds)
{
    int unready = 0;

    for (; seconds > 0; seconds--, world->now_ms += 1000)
        for (size_t i = 0; i < ARRAY_SIZE(world->replicas); i++)
            unready += !take_turn(world, &world->replicas[i]);
    return unready;
}

static size_t count_serving_stored(const struct world *world)
{
    size_t count = 0;

    for (size_t i = 0; i < ARRAY_SIZE(world->replicas); i++)
        count += text_equal(world->replicas[i].served.certificate, world->stored.certificate);
    return count;
}

static struct world settled_world(void)
{
    struct world world = {.now_ms = START_MS};

    for (size_t i = 0; i < ARRAY_SIZE(world.replicas); i++)
        world.replicas[i].host = HOST;
    assert_int_equal(run(&world, 3), 2); /* one turn to store, one to publish */
    assert_int_equal(world.writes, 2);
    assert_int_equal(count_serving_stored(&world), 3);
    world.writes = 0;
    return world;
}

#define auto_world auto_cleanup(world_done)

TEST(a_sound_identity_is_left_alone)
{
    auto_world struct world world = settled_world();

    world.now_ms += IDENTITY_LIFETIME_MS - ROTATION_RENEW_BEFORE_MS - 60000;
    assert_int_equal(run(&world, 3), 0);
    assert_int_equal(world.writes, 0);
}

static void assert_replaced_without_outage(struct world *world)
{
    auto_identity struct identity old = identity_copy(&world->replicas[0].served);

    assert_int_equal(run(world, ROTATION_SETTLE_MS / 1000), 0);
    assert_int_equal(count_serving_stored(world), 0);
    assert_int_equal(run(world, 2), 0);
    assert_int_equal(count_serving_stored(world), 3);
    assert_int_equal(world->writes, 2);
    assert_true(identity_trusted_by(&old, world->bundle));

    world->now_ms += ROTATION_OVERLAP_MS;
    assert_int_equal(run(world, 3), 0);
    assert_int_equal(world->writes, 4);
    assert_false(identity_trusted_by(&old, world->bundle));
}

TEST(renewal_causes_no_outage)
{
    auto_world struct world world = settled_world();

    world.now_ms += IDENTITY_LIFETIME_MS - ROTATION_RENEW_BEFORE_MS;
    assert_replaced_without_outage(&world);
}

TEST(nor_does_the_loss_of_the_secret)
{
    auto_world struct world world = settled_world();

    identity_done(&world.stored);
    assert_replaced_without_outage(&world);
}

TEST(a_wrong_bundle_is_repaired_with_one_write)
{
    auto_world struct world world = settled_world();

    text_replace(&world.bundle, "");
    assert_int_equal(run(&world, 2), 1);
    assert_int_equal(world.writes, 1);
}

TEST(an_expired_identity_is_replaced_at_once)
{
    auto_world struct world world = settled_world();

    world.now_ms += IDENTITY_LIFETIME_MS;
    assert_int_equal(run(&world, 2), 2);
    assert_int_equal(count_serving_stored(&world), 3);
}

TEST(with_no_configuration_it_is_not_ready)
{
    auto_world struct world world = settled_world();
    const struct strings none = {0};

    assert_false(rotation_next(&world.replicas[0], &world.stored, &none, world.now_ms).ready);
}

TEST(an_identity_is_checked_in_every_part)
{
    auto_identity struct identity good = identity_issue(HOST, START_MS);
    auto_identity struct identity other = identity_issue("other.svc", START_MS);
    const struct {
        struct identity identity;
        const char *fault;
    } rows[] = {
        {{good.authorities, good.certificate, NULL}, "is missing"},
        {{good.authorities, "rubbish", good.key}, "is not PEM"},
        {{good.authorities, good.certificate, other.key}, "does not match its key"},
        {{other.authorities, good.certificate, good.key}, "is not signed"},
        {other, "is for another host"},
    };
    struct error err;

    assert_int_equal(identity_check(&good, HOST, START_MS - IDENTITY_LIFETIME_MS, &err), 0);
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        assert_row(rows[i].fault, identity_check(&rows[i].identity, HOST, START_MS, &err) < 0);
        assert_contains(err.message, rows[i].fault);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_identity_is_left_alone),
        cmocka_unit_test(renewal_causes_no_outage),
        cmocka_unit_test(nor_does_the_loss_of_the_secret),
        cmocka_unit_test(a_wrong_bundle_is_repaired_with_one_write),
        cmocka_unit_test(an_expired_identity_is_replaced_at_once),
        cmocka_unit_test(with_no_configuration_it_is_not_ready),
        cmocka_unit_test(an_identity_is_checked_in_every_part),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
