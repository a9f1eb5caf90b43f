#include "controller/core/cardfit.h"
#include "controller/core/world_testing.h"

/* The card is a-0, an M16 of 16 GiB with 16 multiprocessors, capability 8.9 and driver 570.86.10.
 */
static const struct selection {
    const char *selector;
    enum verdict verdict;
} selections[] = {
    {"models: []", VERDICT_FITS},
    {"models: [X, m16]", VERDICT_FITS},
    {"models: [M1]", VERDICT_OTHER_MODEL},
    {"excludeModels: [M1]", VERDICT_FITS},
    {"models: [M16], excludeModels: ['*6']", VERDICT_OTHER_MODEL},
    {"uuids: [x, a-0]", VERDICT_FITS},
    {"uuids: [x]", VERDICT_NOT_SELECTED},
    {"excludeUuids: [x]", VERDICT_FITS},
    {"uuids: [a-0], excludeUuids: [a-0]", VERDICT_NOT_SELECTED},
    {"minMemory: 16Gi", VERDICT_FITS},
    {"minMemory: 16385Mi", VERDICT_TOO_SMALL},
    {"minMultiprocessors: 16", VERDICT_FITS},
    {"minMultiprocessors: 17", VERDICT_NOT_SELECTED},
    {"minComputeCapability: '8.9'", VERDICT_FITS},
    {"minComputeCapability: '7.10'", VERDICT_FITS},
    {"minComputeCapability: '10.0'", VERDICT_NOT_SELECTED},
    {"minDriverVersion: '570'", VERDICT_FITS},
    {"minDriverVersion: '570.86.10'", VERDICT_FITS},
    {"minDriverVersion: '570.86.11'", VERDICT_NOT_SELECTED},
    {"minDriverVersion: '570.100'", VERDICT_NOT_SELECTED},
    {"minDriverVersion: '575'", VERDICT_NOT_SELECTED},
};

TEST(each_selector_holds_to_its_bound)
{
    auto_world struct world *world = world_new();

    world_add_node(world, "a", 1, 16);
    const struct host *host = map_get(&world->cluster.hosts, "a");
    for (size_t i = 0; i < ARRAY_SIZE(selections); i++) {
        const struct selection *row = &selections[i];

        world_put(world, "GPUClaim", "c", "spec: {selector: {%s}}", row->selector);
        const struct claim *claim = world_find_claim(world, "c");
        assert_row(row->selector, !claim->invalid);
        assert_row(row->selector,
                   card_suits(host, host->cards.items->gpu, &claim->spec) == row->verdict);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_selector_holds_to_its_bound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
