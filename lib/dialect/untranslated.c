/* Dialects that we recognise but do not translate. To pass over their keys would hand a whole card
 * to a container that asked for part of one, or none to one that asked by annotation. */
#include "lib/api/names.h"
#include "lib/dialect/source.h"

#define USE_MEMORY RESOURCE_MEMORY " with a unit, such as 16Gi"
#define USE_FIELD(field) field " in the annotation " ANNOTATION_SPEC

struct untranslated {
    const char *key, *meaning, *instead;
};

static const struct untranslated resources[] = {
    {"nvidia.com/gpumem", "HAMi's MiB for each card", USE_MEMORY},
    {"nvidia.com/gpumem-percentage", "HAMi's percent of memory", USE_FIELD("limits.memory")},
    {"nvidia.com/gpucores", "HAMi's percent of compute", RESOURCE_COMPUTE},
    {"nvidia.com/priority", "HAMi's priority", "a PriorityClass"},
    {"volcano.sh/vgpu-number", "Volcano's count of cards", RESOURCE_GPU},
    {"volcano.sh/vgpu-memory", "Volcano's MiB for each card", USE_MEMORY},
    {"volcano.sh/vgpu-memory-percentage", "Volcano's percent of memory",
     USE_FIELD("limits.memory")},
    {"volcano.sh/vgpu-cores", "Volcano's percent of compute", RESOURCE_COMPUTE},
};

static const struct untranslated annotations[] = {
    {"nvidia.com/use-gputype", "HAMi's list of models", USE_FIELD("selector.models")},
    {"nvidia.com/nouse-gputype", "HAMi's list of models", USE_FIELD("selector.excludeModels")},
    {"nvidia.com/use-gpuuuid", "HAMi's list of cards", USE_FIELD("selector.uuids")},
    {"nvidia.com/nouse-gpuuuid", "HAMi's list of cards", USE_FIELD("selector.excludeUuids")},
    {"gpu-fraction", "KAI's share of memory", USE_FIELD("limits.memory, as a percentage,")},
    {"gpu-memory", "KAI's MiB for each card", USE_MEMORY},
    {"gpu-fraction-num-devices", "KAI's count of cards", RESOURCE_GPU},
    {"gpu-fraction-container-name", "KAI's choice of container", ANNOTATION_CONTAINERS},
};

static int refuse(const char *kind, const struct untranslated *entry, struct error *err)
{
    return error_set(err, ENOTSUP, "%s%s (%s) is not translated; use %s", kind, entry->key,
                     entry->meaning, entry->instead);
}

int untranslated_check_resource(const char *key, bool zero, struct error *err)
{
    if (text_starts_with(key, "nvidia.com/mig-") && !zero)
        return error_set(err, ENOTSUP,
                         "%.100s (NVIDIA's MIG instance) is not translated; use " USE_MEMORY
                         ", or label the namespace gpupool.io/translate=disabled",
                         key);
    for (size_t i = 0; i < ARRAY_SIZE(resources); i++)
        if (text_equal(key, resources[i].key))
            return refuse("", &resources[i], err);
    return 0;
}

int dialect_check_metadata(const json_t *metadata, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(annotations); i++)
        if (json_object_get(json_at(metadata, "annotations"), annotations[i].key))
            return refuse("annotation ", &annotations[i], err);
    return 0;
}
