#include "lib/api/gpunode_json.h"

#include "lib/api/ledger.h"
#include "lib/base/testing.h"
#include "lib/codec/yaml.h"

DEFINE_CLEANUP(struct gpunode *, gpunode_free)

static json_t *parse(const char *text)
{
    json_t *json = NULL;
    struct error err;

    assert_int_equal(yaml_parse(text, strlen(text), &json, &err), 0);
    return json;
}

/* Stored in clusters and on nodes' disks: every later release must read it as it is. */
static const char stored[] =
    "spec: {assignments: [{claimUID: u, namespace: ns, claim: c, container: main, pool: default, "
    "priority: -5, boundAt: '2026-01-02T03:04:05.678000Z', grant: g, parts: 2, stage: 1, "
    "mode: Virtual, state: Releasing, shrunkGeneration: 9, gpus: [{uuid: GPU-1, model: M, "
    "memoryRequestMiB: 1, memoryLimitMiB: 2, computeRequest: 3, computeLimit: 4, heldMiB: 5}], "
    "handles: [{name: h, pod: p, podUID: v, containers: [main]}]}]}";

TEST(an_assignment_is_written_as_it_was_read)
{
    auto_json json_t *object = parse(stored);
    auto_cleanup(gpunode_freep) struct gpunode *gpunode = gpunode_from_json(object);
    auto_json json_t *written = assignment_to_json(gpunode->assignments.items);

    assert_true(json_equal(written, json_array_get(json_at(object, "spec.assignments"), 0)));
}

#define PART(grant, stage, mib) \
    "{grant: " #grant ", stage: " #stage ", gpus: [{uuid: g, memoryLimitMiB: " #mib "}]},"

static const struct sum {
    const char *rule, *assignments;
    int64_t memory_mib;
} sums[] = {
    {"grants add up", PART(a, 2, 10) PART(b, 2, 20), 30},
    {"main containers add up", PART(a, 1, 10) PART(a, 1, 20), 30},
    {"init containers count as their peak", PART(a, 2, 10) PART(a, 3, 20) PART(a, 1, 5), 20},
    {"unless the main ones take more", PART(a, 1, 15) PART(a, 2, 20) PART(a, 1, 15), 30},
    {"a sidecar runs beside them", PART(a, 0, 1) PART(a, 2, 20) PART(a, 1, 5), 21},
    {"what is held counts", "{gpus: [{uuid: g, memoryLimitMiB: 1, heldMiB: 7}]}", 7},
    {"another card does not", "{gpus: [{uuid: other, memoryLimitMiB: 1}]}", 0},
    {"absurd amounts are cut off", PART(a, 0, 9223372036854775807) PART(b, 0, -4),
     CLAIM_MAX_MEMORY_MIB},
    {"what is not an assignment counts for nothing", "1, [], {gpus: [2, {uuid: 3}]}", 0},
};

TEST(bookings_add_up)
{
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++) {
        auto_free char *text = xasprintf("spec: {assignments: [%s]}", sums[i].assignments);
        auto_json json_t *object = parse(text);
        auto_cleanup(gpunode_freep) struct gpunode *gpunode = gpunode_from_json(object);

        assert_row(sums[i].rule,
                   ledger_booking(&gpunode->assignments, "g").memory_mib == sums[i].memory_mib);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_assignment_is_written_as_it_was_read),
        cmocka_unit_test(bookings_add_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
