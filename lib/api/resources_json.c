#include "lib/api/resources_json.h"

#include "lib/base/quantity.h"

static int64_t amount_of(const char *name, const json_t *value)
{
    const char *text = json_string_value(value);
    int64_t amount = 0;
    int result = text_equal(name, "cpu") ? quantity_parse_milli(text, &amount)
                                         : quantity_parse(text, &amount);

    if (result == -ERANGE || amount > RESOURCE_MAX)
        return RESOURCE_MAX;
    return amount > 0 ? amount : 0;
}

static void read_map(const json_t *map, bool adding, struct resources *resources)
{
    const char *name;
    const json_t *value;

    json_object_foreach((json_t *)map, name, value) {
        bool standard =
            text_equal(name, "cpu") || text_equal(name, "memory") || text_equal(name, "pods");

        if (!standard && resources->count >= RESOURCES_MAX_NAMES)
            continue;
        int64_t *slot = resources_slot(resources, name);
        int64_t amount = amount_of(name, value) + (adding ? *slot : 0);
        *slot = amount < RESOURCE_MAX ? amount : RESOURCE_MAX;
    }
}

void resources_from_json(const json_t *map, struct resources *resources)
{
    read_map(map, false, resources);
}

static void add_map(struct resources *sum, const json_t *map)
{
    read_map(map, true, sum);
}

bool container_is_sidecar(const json_t *init_container)
{
    return text_equal(json_text_at(init_container, "restartPolicy"), "Always");
}

void resources_from_pod_spec(const json_t *spec, struct resources *resources)
{
    const json_t *inits = json_at(spec, "initContainers");
    const json_t *containers = json_at(spec, "containers"), *container;
    struct resources init_peak = {0};

    json_each(container, inits) {
        const json_t *requests = json_at(container, "resources.requests");
        struct resources stage = {0};

        if (container_is_sidecar(container)) {
            add_map(resources, requests);
        } else if (requests && init_peak.count < RESOURCES_MAX_NAMES) {
            resources_add(&stage, resources, 1);
            add_map(&stage, requests);
            resources_raise(&init_peak, &stage);
        }
        resources_done(&stage);
    }
    json_each(container, containers)
        add_map(resources, json_at(container, "resources.requests"));
    resources_raise(resources, &init_peak);
    resources_done(&init_peak);

    resources_from_json(json_at(spec, "resources.requests"), resources);
    add_map(resources, json_at(spec, "overhead"));
    *resources_slot(resources, "pods") = 1;
}
