#include "lib/dialect/demand.h"

#include "lib/api/claim_json.h"
#include "lib/api/names.h"
#include "lib/codec/yaml.h"

#define MAX_ANNOTATION_BYTES ((size_t)256 * 1024) /* as in Kubernetes */
#define MAX_CLAIM_NAME_LENGTH 63
#define NAME_SEPARATORS ", \t\n" /* in ANNOTATION_CONTAINERS */

/* What the pod's annotations add to its containers' resources. */
struct extras {
    struct strings listed;   /* ANNOTATION_CONTAINERS */
    json_t *spec;            /* ANNOTATION_SPEC, or NULL */
    json_t *recorded;        /* ANNOTATION_REQUESTS */
    const json_t *annotated; /* the container that a vendor's annotations ask for, or NULL */
};

static void extras_done(struct extras *extras)
{
    strings_done(&extras->listed);
    json_decref(extras->spec);
    json_decref(extras->recorded);
}

static const json_t *annotation(const json_t *pod, const char *key)
{
    return json_object_get(json_at(pod, "metadata.annotations"), key);
}

static const json_t *label(const json_t *pod, const char *key)
{
    return json_object_get(json_at(pod, "metadata.labels"), key);
}

json_t *demand_containers(const json_t *pod)
{
    json_t *containers = json_build("[]");

    /* Each call does nothing if the field is no array. */
    json_array_extend(containers, json_at(pod, "spec.initContainers"));
    json_array_extend(containers, json_at(pod, "spec.containers"));
    return containers;
}

json_t *demand_find_named(const json_t *list, const char *name)
{
    json_t *item;

    json_each(item, list)
        if (text_equal(json_text_at(item, "name"), name))
            return item;
    return NULL;
}

void demand_strip_annotation(json_t *pod, const char *key, const char *value)
{
    auto_free char *path = xasprintf("metadata.annotations['%s']", key);
    auto_json json_t *containers = demand_containers(pod);
    json_t *container, *variable;

    json_each(container, containers) {
        json_each(variable, json_at(container, "env")) {
            if (value && text_equal(json_text_at(variable, "valueFrom.fieldRef.fieldPath"), path)) {
                json_object_set_new(variable, "value", json_text(value));
                json_object_del(variable, "valueFrom");
            }
        }
    }
    json_object_del(json_at(pod, "metadata.annotations"), key);
}

/* Gives NULL for an annotation that is absent or blank. */
static int read_mapping(const json_t *pod, const char *key, json_t **ret, struct error *err)
{
    const json_t *text = annotation(pod, key);
    auto_json json_t *value = NULL;

    if (json_is_string(text) &&
        yaml_parse(json_string_value(text), json_string_length(text), &value, err) < 0)
        return error_wrap(err, "annotation %s", key);
    if (value && !json_is_null(value) && !json_is_object(value))
        return error_set(err, EINVAL, "annotation %s must be a mapping, as in {key: value}", key);
    *ret = json_is_object(value) ? take(value) : NULL;
    return 0;
}

/* We write the record as JSON, which leaves some characters bare that YAML refuses or folds. */
static json_t *record_as_json(const json_t *text)
{
    if (!json_is_string(text) || json_string_length(text) > MAX_ANNOTATION_BYTES)
        return NULL;
    auto_json json_t *record =
        json_loadb(json_string_value(text), json_string_length(text), JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(record) ? take(record) : NULL;
}

int demand_read_recorded(const json_t *pod, json_t **ret, struct error *err)
{
    if ((*ret = record_as_json(annotation(pod, ANNOTATION_REQUESTS))))
        return 0;
    if (read_mapping(pod, ANNOTATION_REQUESTS, ret, err) < 0)
        return -err->code;
    if (!*ret)
        *ret = json_build("{}");
    return 0;
}

static int read_extras(const json_t *pod, struct extras *extras, struct error *err)
{
    static const char *const annotations[] = {ANNOTATION_CONTAINERS, ANNOTATION_SPEC};
    auto_free char *list = xstrdup(json_string_value(annotation(pod, ANNOTATION_CONTAINERS)));

    if (annotation(pod, LABEL_CLAIM))
        return error_set(err, EINVAL, LABEL_CLAIM " must be a label, not an annotation");
    for (size_t i = 0; i < ARRAY_SIZE(annotations); i++)
        if (label(pod, annotations[i]))
            return error_set(err, EINVAL, "%s must be an annotation, not a label", annotations[i]);

    for (char *rest = list, *name; (name = strsep(&rest, NAME_SEPARATORS));)
        if (*name)
            strings_add(&extras->listed, name);
    if (read_mapping(pod, ANNOTATION_SPEC, &extras->spec, err) < 0 ||
        demand_read_recorded(pod, &extras->recorded, err) < 0)
        return -err->code;
    if (extras->listed.count > HANDLE_MAX_REQUESTS)
        return error_set(err, E2BIG,
                         "annotation " ANNOTATION_CONTAINERS " lists more than %d names",
                         HANDLE_MAX_REQUESTS);
    return 0;
}

/* "The first container" does not become a sidecar that was put in front after we admitted it. */
static const json_t *first_container(const json_t *pod, const struct extras *extras)
{
    const json_t *containers = json_at(pod, "spec.containers"), *container;

    json_each(container, containers) {
        const char *name = json_text_at(container, "name");

        if (name && json_object_get(extras->recorded, name))
            return container;
    }
    return json_array_get(containers, 0);
}

static int find_annotated(const json_t *pod, struct extras *extras, struct error *err)
{
    auto_json json_t *containers = demand_containers(pod);
    const char *name, *key = dialect_asking_annotation(json_at(pod, "metadata"), &name);

    if (!key)
        return 0;
    extras->annotated = name ? demand_find_named(containers, name) : first_container(pod, extras);
    if (name && !extras->annotated)
        return error_set(err, EINVAL,
                         "annotation gpu-fraction-container-name: there is no container %.63s",
                         name);
    return 0;
}

static int read_claim_name(const json_t *pod, const char **ret, struct error *err)
{
    const char *name = json_string_value(label(pod, LABEL_CLAIM));
    size_t length = name ? strlen(name) : 0;

    if (name && (length == 0 || length > MAX_CLAIM_NAME_LENGTH || name[0] == '.' ||
                 strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") != length))
        return error_set(err, EINVAL,
                         "label " LABEL_CLAIM ": \"%.63s\" cannot be the name of a GPUClaim", name);
    *ret = name;
    return 0;
}

static bool has_consumer(const struct demand *demand, const char *name)
{
    vec_foreach(consumer, &demand->consumers)
        if (text_equal(consumer->name, name))
            return true;
    return false;
}

/* Adds the container if it asks for GPUs, or if it is `chosen` to have them. */
static int consider(struct demand *demand, const json_t *pod, json_t *container, bool chosen,
                    const struct extras *extras, const struct dialect_settings *settings,
                    struct error *err)
{
    const char *name = json_text_at(container, "name");
    auto_cleanup(translation_done) struct translation translation;

    if (dialect_translate(json_at(container, "resources"), json_at(pod, "metadata"),
                          container == extras->annotated, settings, &translation, err) < 0)
        return error_wrap(err, "container %.63s", name ? name : "with no name");
    if (!translation.dialect && !chosen)
        return 0;
    if (text_empty(name) || has_consumer(demand, name))
        return error_set(err, EINVAL, "each container that gets a GPU needs a name of its own");
    if (strpbrk(name, NAME_SEPARATORS))
        return error_set(err, EINVAL, "container \"%.63s\": a name cannot have commas or spaces",
                         name);
    if (demand->consumers.count == HANDLE_MAX_REQUESTS)
        return error_set(err, E2BIG, "at most %d containers of a pod can have GPUs",
                         HANDLE_MAX_REQUESTS);

    *vec_add(&demand->consumers) =
        (struct consumer){.container = container, .name = name, .translation = translation};
    translation = (struct translation){0};
    return 0;
}

static int check_all_found(const struct demand *demand, const struct extras *extras,
                           struct error *err)
{
    const char *name;
    json_t *spec;

    vec_foreach(listed, &extras->listed)
        if (!has_consumer(demand, *listed))
            return error_set(err, EINVAL,
                             "annotation " ANNOTATION_CONTAINERS ": there is no container %.63s",
                             *listed);
    json_object_foreach(extras->recorded, name, spec)
        if (!has_consumer(demand, name))
            return error_set(err, EINVAL,
                             "annotation " ANNOTATION_REQUESTS ": there is no container %.63s",
                             name);
    return 0;
}

static int find_consumers(struct demand *demand, const json_t *pod, const struct extras *extras,
                          const struct dialect_settings *settings, struct error *err)
{
    auto_json json_t *containers = demand_containers(pod);
    size_t init_count = json_array_size(json_at(pod, "spec.initContainers"));

    for (size_t i = 0; i < json_array_size(containers); i++) {
        json_t *container = json_array_get(containers, i);
        const char *name = json_text_at(container, "name");
        bool chosen = name && (strings_contain(&extras->listed, name) ||
                               json_object_get(extras->recorded, name));
        size_t before = demand->consumers.count;

        if (consider(demand, pod, container, chosen, extras, settings, err) < 0)
            return -err->code;
        if (demand->consumers.count > before)
            demand->consumers.items[before].transient =
                i < init_count && !text_equal(json_text_at(container, "restartPolicy"), "Always");
    }
    if (check_all_found(demand, extras, err) < 0)
        return -err->code;

    json_t *first = json_array_get(containers, init_count);
    if (first && demand->consumers.count == 0 && (demand->claim || extras->spec))
        return consider(demand, pod, first, true, extras, settings, err);
    return 0;
}

static int check_not_inline(const struct demand *demand, const struct extras *extras,
                            struct error *err)
{
    const char *inline_key = NULL;

    if (extras->spec || json_object_size(extras->recorded) > 0)
        inline_key = extras->spec ? ANNOTATION_SPEC : ANNOTATION_REQUESTS;
    vec_foreach(consumer, &demand->consumers)
        if (consumer->translation.dialect)
            inline_key = translation_origin(&consumer->translation);
    if (inline_key)
        return error_set(
            err, EINVAL,
            "a pod names a claim or asks inline, not both: remove the label " LABEL_CLAIM " or %s",
            inline_key);
    return 0;
}

static int check_reference_is_free(const json_t *pod, struct error *err)
{
    const json_t *reference;

    json_each(reference, json_at(pod, "spec.resourceClaims"))
        if (text_equal(json_text_at(reference, "name"), HANDLE_REFERENCE) &&
            !text_starts_with(json_text_at(reference, "resourceClaimName"), HANDLE_PREFIX))
            return error_set(err, EEXIST,
                             "spec.resourceClaims: a pod that asks for GPUs cannot use the "
                             "name " HANDLE_REFERENCE " for a claim of its own; choose another");
    return 0;
}

/* `path` is "", or that of `spec` and a dot. */
static int check_disjoint(const json_t *spec, json_t *more, const char *path, struct error *err)
{
    const char *key;
    json_t *value;

    json_object_foreach(more, key, value) {
        const json_t *given = json_object_get(spec, key);
        if (!given)
            continue;
        if (!json_is_object(given) || !json_is_object(value))
            return error_set(
                err, EINVAL,
                "%s%s is given both by its resources and in the annotation " ANNOTATION_SPEC, path,
                key);

        auto_free char *below = xasprintf("%s%s.", path, key);
        if (check_disjoint(given, value, below, err) < 0)
            return -err->code;
    }
    return 0;
}

/* Resources outrank what an earlier admission recorded. That record has the spec annotation merged
 * in already, so there the two may overlap, and the annotation, which users edit, wins. */
static int assemble_spec(const struct consumer *consumer, const struct extras *extras, json_t **ret,
                         struct error *err)
{
    const json_t *recorded = json_object_get(extras->recorded, consumer->name);
    bool from_record = recorded && !consumer->translation.dialect;
    auto_json json_t *spec = from_record ? xcheck(json_deep_copy(recorded))
                                         : claim_spec_to_json(&consumer->translation.spec);

    if (!json_is_object(spec))
        return error_set(err, EINVAL, "its entry in " ANNOTATION_REQUESTS " must be a mapping");
    if (!recorded && !consumer->translation.dialect && !extras->spec)
        return error_set(err, EINVAL,
                         "it is listed in " ANNOTATION_CONTAINERS ", but the pod has neither the "
                         "label " LABEL_CLAIM " nor the annotation " ANNOTATION_SPEC);
    if (extras->spec) {
        if (!from_record && check_disjoint(spec, extras->spec, "", err) < 0)
            return -err->code;
        json_object_update_recursive(spec, extras->spec);
    }
    *ret = take(spec);
    return 0;
}

static int settle_spec(struct consumer *consumer, const struct extras *extras, struct error *err)
{
    auto_json json_t *given = NULL;
    struct claim_spec spec;

    if (assemble_spec(consumer, extras, &given, err) < 0)
        return -err->code;
    if (claim_spec_from_json(given, &spec, err) < 0) {
        if (extras->spec || !consumer->translation.dialect)
            return error_wrap(err, "with the annotation %s",
                              extras->spec ? ANNOTATION_SPEC : ANNOTATION_REQUESTS);
        if (!json_at(given, "limits.memory") && json_at(given, "limits.compute"))
            return error_set(err, EINVAL,
                             RESOURCE_COMPUTE
                             " asks for part of a card, and so needs memory: add " RESOURCE_MEMORY
                             ", such as 4Gi");
        return -err->code;
    }
    consumer->spec = claim_spec_to_json(&spec);
    consumer->mode = claim_spec_mode(&spec);
    consumer->locality = spec.locality;
    consumer->memory_mib =
        spec.limits.memory.mib > 0 ? spec.limits.memory.mib : spec.requests.memory.mib;
    claim_spec_done(&spec);
    return 0;
}

static int check_one_is_remote(const struct demand *demand, struct error *err)
{
    vec_foreach(consumer, &demand->consumers)
        if (consumer->locality != LOCALITY_LOCAL && demand->consumers.count > 1)
            return error_set(
                err, EINVAL,
                "with locality %s only one container of a pod can ask inline; for "
                "several, name a standing claim and list them in " ANNOTATION_CONTAINERS,
                locality_name(consumer->locality));
    return 0;
}

int demand_read(const json_t *pod, const struct dialect_settings *settings, struct demand *ret,
                struct error *err)
{
    auto_cleanup(extras_done) struct extras extras = {0};

    if (read_extras(pod, &extras, err) < 0 || read_claim_name(pod, &ret->claim, err) < 0 ||
        (settings->vendors && find_annotated(pod, &extras, err) < 0) ||
        find_consumers(ret, pod, &extras, settings, err) < 0)
        return -err->code;
    if (ret->consumers.count > 0 && check_reference_is_free(pod, err) < 0)
        return -err->code;

    ret->admitted_before = json_object_size(extras.recorded) > 0;
    if (ret->claim)
        return check_not_inline(ret, &extras, err);
    vec_foreach(consumer, &ret->consumers)
        if (settle_spec(consumer, &extras, err) < 0)
            return error_wrap(err, "container %.63s", consumer->name);
    return check_one_is_remote(ret, err);
}

void demand_done(struct demand *demand)
{
    vec_foreach(consumer, &demand->consumers) {
        translation_done(&consumer->translation);
        json_decref(consumer->spec);
    }
    vec_done(&demand->consumers);
}

bool demand_is_translated(const struct demand *demand)
{
    vec_foreach(consumer, &demand->consumers)
        if (dialect_is_vendor(consumer->translation.dialect))
            return true;
    return false;
}

int demand_check_privileged(const struct consumer *consumer, enum gpu_mode mode, struct error *err)
{
    if (mode == MODE_PHYSICAL || !json_true_at(consumer->container, "securityContext.privileged"))
        return 0;
    return error_set(err, EPERM,
                     "container %.63s is privileged, and so cannot be held to a Virtual claim; "
                     "drop securityContext.privileged, or ask for whole cards",
                     consumer->name);
}

void demand_warn(const struct demand *demand, const json_t *pod, struct strings *warnings)
{
    struct pointers used = {0};

    vec_foreach(consumer, &demand->consumers) {
        *vec_add(&used) = (void *)consumer->translation.dialect;
        vec_foreach(warning, &consumer->translation.warnings)
            *vec_add(warnings) = xasprintf("container %.63s: %s", consumer->name, *warning);
    }
    if (!demand->admitted_before)
        dialect_warn_of_unused(json_at(pod, "metadata"), &used, warnings);
    vec_done(&used);
}

json_t *demand_spec_in_full(const struct consumer *consumer)
{
    json_t *spec = xcheck(json_deep_copy(consumer->spec));

    json_object_set_new(spec, "count", json_integer(json_int_at(spec, "count", 1)));
    json_object_set_new(spec, "mode", json_text(gpu_mode_name(consumer->mode)));
    return spec;
}

json_t *demand_requests(const struct demand *demand)
{
    json_t *requests = json_build("{}");

    vec_foreach(consumer, &demand->consumers)
        if (consumer->spec)
            json_object_set(requests, consumer->name, consumer->spec);
    return requests;
}
