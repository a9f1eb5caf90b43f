#include "lib/api/resources_json.h"

#include "lib/base/quantity.h"

void resources_from_json(const json_t *map, struct resources *resources)
{
    const char *name;
    const json_t *value;

    json_object_foreach((json_t *)map, name, value) {
        const char *text = json_string_value(value);
        int64_t amount = 0;
        int result = text_equal(name, "cpu") ? quantity_parse_milli(text, &amount)
                                             : quantity_parse(text, &amount);

        if (result == -ERANGE || amount > RESOURCE_MAX)
            amount = RESOURCE_MAX;
        *resources_slot(resources, name) = amount > 0 ? amount : 0;
    }
}

static void add_map(struct resources *sum, const json_t *map)
{
    struct resources own = {0};

    resources_from_json(map, &own);
    resources_add(sum, &own, 1);
    resources_done(&own);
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
        struct resources stage = {0};
        bool sidecar = container_is_sidecar(container);

        add_map(sidecar ? resources : &stage, json_at(container, "resources.requests"));
        resources_add(&stage, resources, 1);
        resources_raise(&init_peak, &stage);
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
