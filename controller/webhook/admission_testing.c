#include "controller/webhook/admission_testing.h"

#include "lib/base/testing.h"
#include "lib/codec/yaml.h"

json_t *test_yaml(const char *format, ...)
{
    json_t *value = NULL;
    struct error err;
    va_list args;

    va_start(args, format);
    auto_free char *text = xvasprintf(format, args);
    va_end(args);
    if (yaml_parse(text, strlen(text), &value, &err) < 0)
        fail_msg("%s: %s", text, err.message);
    return value;
}

json_t *test_pod(const char *metadata, const char *spec)
{
    return test_yaml("{metadata: {%s}, spec: {%s}}", metadata ? metadata : "", spec ? spec : "");
}

json_t *test_request(const char *kind, json_t *object)
{
    return json_build("{s:s, s:{s:s}, s:s, s:s, s:O}", "uid", "1", "kind", "kind", kind,
                      "namespace", "team", "operation", "CREATE", "object", object);
}

struct verdict test_decide(const json_t *request, struct admission_facts answers)
{
    char *kept[] = {"kai-scheduler"}, *knowing[] = {"knows-dra"};
    char *tencent[] = {"tencent.com/vcuda-core"}, *nvidia[] = {"nvidia.com/gpu"};
    struct resource_quota ours = {"team", "budget", {tencent, 1}};
    struct resource_quota theirs = {"other", "budget", {nvidia, 1}};
    const struct admission_settings settings = {
        .dialects = {.vendors = true, .alibaba_unit_mib = 1024},
        .keep_schedulers = {kept, 1},
        .dra_schedulers = {knowing, 1},
    };
    struct map quotas = {0};

    map_put(&quotas, "team/budget", &ours);
    map_put(&quotas, "other/budget", &theirs);
    answers.handle = TEST_HANDLE;
    answers.resource_quotas = &quotas;
    struct verdict verdict = admission_decide(request, &settings, &answers);
    map_done(&quotas, NULL);
    return verdict;
}
