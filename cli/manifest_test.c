#include "cli/manifest.h"

#include "lib/base/testing.h"

static const struct manifest_settings settings = {
    .dialects = {.vendors = true, .alibaba_unit_mib = 1024},
    .keep_schedulers = {(char *[]){"kai-scheduler"}, 1},
};

#define auto_manifest auto_cleanup(manifest_done)

static struct manifest read_text(const char *text)
{
    return manifest_read(&(struct buffer){(char *)text, strlen(text), 0}, &settings);
}

/* clang-format off */
#define HEAD "apiVersion: v1\nkind: Pod\n"
#define POD(metadata, spec) HEAD "metadata: {name: p" metadata "}\nspec:\n" spec
#define ASKS(name, limits) "  - {name: " name ", image: i, resources: {limits: {" limits "}}}\n"
#define ONE(limits) "  containers:\n" ASKS("a", limits)
#define ROOT(limits) "  containers:\n  - {name: a, image: i, securityContext: {privileged: true}, " \
    "resources: {limits: {" limits "}}}\n"
#define JSON(limits) "{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"spec\":{\"containers\":[{\"image\":\"i\"," \
    "\"resources\":{\"limits\":{" limits "}}}]}}"
#define THEIRS JSON("\"nvidia.com/gpu\":1")
#define OURS JSON("\"gpupool.io/gpu\": 1")
#define KEPT(line) POD("", line ONE("nvidia.com/gpu: 1")), POD("", line ONE("gpupool.io/gpu: 1"))
#define SPEC(text) ", annotations: {gpupool.io/spec: \"" text "\"}"

/* NULL for `after` means that nothing changes. */
static const struct row {
    const char *rule, *before, *after, *warning;
} rows[] = {
    {"amounts become resources", POD("", ONE("cpu: 1, nvidia.com/gpu: 2, nvidia.com/gpumem: 3k")),
     POD("", ONE("cpu: 1, gpupool.io/memory: 3000Mi, gpupool.io/gpu: 2")), NULL},
    {"a share goes to the annotation", POD("", ONE("nvidia.com/gpu: 0.5")),
     POD(SPEC("{limits: {memory: 50%}}"), ONE("gpupool.io/gpu: 1")), NULL},
    {"which keeps what it had", POD(SPEC("pool: big"), ONE("nvidia.com/gpu: 200m")),
     POD(SPEC("{limits: {memory: 20%}, pool: big}"), ONE("gpupool.io/gpu: 1")), NULL},
    {"a guarantee below its ceiling",
     POD(", annotations: {tencent.com/vcuda-core-limit: '50'}",
         ONE("tencent.com/vcuda-core: 30, tencent.com/vcuda-memory: 4")),
     POD(SPEC("{requests: {compute: 30}}"), ONE("gpupool.io/memory: 1Gi, gpupool.io/compute: 50")), NULL},
    {"a number among annotations is read", POD(", annotations: {gpu-memory: 512}", ONE("cpu: 1")),
     POD("", ONE("cpu: 1, gpupool.io/memory: 512Mi")), NULL},
    {"keys that say nothing go too", POD("", ONE("nvidia.com/gpu: 1, nvidia.com/gpucores: 0")),
     POD("", ONE("gpupool.io/gpu: 1")), NULL},
    {"comments and anchors stay",
     POD("", "  containers: # two\n  - name: a\n    image: i\n    resources: &gpu\n      requests: &one\n"
             "        nvidia.com/gpu: 1\n      limits: *one # all\n  - {name: b, resources: *gpu}\n"),
     POD("", "  containers: # two\n  - name: a\n    image: i\n    resources: &gpu\n"
             "      limits: {gpupool.io/gpu: 1} # all\n  - {name: b, resources: *gpu}\n"), NULL},
    {"a label stays while a selector needs it",
     HEAD "selector: {matchLabels: &l {volcano.sh/gpu-num: '2'}}\ntemplate:\n  metadata: {labels: *l}\n"
     "  spec:\n  " "  containers:\n  " ASKS("a", "volcano.sh/gpu-mem.128Mi: 16"),
     HEAD "selector: {matchLabels: &l {volcano.sh/gpu-num: '2'}}\ntemplate:\n  metadata: {labels: *l}\n"
     "  spec:\n  " "  containers:\n  " ASKS("a", "gpupool.io/memory: 1Gi, gpupool.io/gpu: 2"), NULL},
    {"a List in JSON",
     "{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[{\"spec\":{\"containers\":[{\"image\":\"i\",\"resources\":{\"limits\":"
     "{\"nvidia.com/gpu\":\"1\"}}}]}}]}",
     "{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[{\"spec\":{\"containers\":[{\"image\":\"i\",\"resources\":{\"limits\":"
     "{\"gpupool.io/gpu\": 1}}}]}}]}", NULL},
    {"a byte order mark goes", "\xef\xbb\xbf" POD("", ONE("nvidia.com/gpu: 1")),
     POD("", ONE("gpupool.io/gpu: 1")), NULL},
    {"a vendor's scheduler goes", POD("", "  schedulerName: volcano\n" ONE("nvidia.com/gpu: 1")),
     POD("", ONE("gpupool.io/gpu: 1")), "line 5: pod/p: schedulerName volcano is removed"},
    {"unless it still runs", POD("", "  schedulerName: kai-scheduler\n" ONE("nvidia.com/gpu: 1")),
     POD("", "  schedulerName: kai-scheduler\n" ONE("gpupool.io/gpu: 1")), NULL},
    {"another scheduler stays, with a warning", KEPT("  schedulerName: runai-scheduler\n"),
     "line 5: pod/p: schedulerName runai-scheduler is kept"},
    {"as does a vendor's beside our keys", POD("", "  schedulerName: volcano\n" ONE("gpupool.io/gpu: 1")),
     NULL, "schedulerName volcano is kept"},
    {"and a job's", HEAD "schedulerName: other\ntemplate:\n spec:\n" ONE("gpupool.io/gpu: 1"), NULL,
     "line 3: pod/: schedulerName other is kept"},
    {"the default one needs none", KEPT("  schedulerName: default-scheduler\n"), NULL},
    {"nor does a pod with no GPU", POD("", "  schedulerName: other\n" ONE("cpu: 1")), NULL, NULL},
    {"NVIDIA's runtime may go", KEPT("  runtimeClassName: nvidia\n"), "line 5: pod/p: runtimeClassName nvidia is"},
    {"so may its node labels", KEPT("  nodeSelector: {nvidia.com/gpu.product: A100}\n"),
     "line 5: pod/p: the node label nvidia.com/gpu.product"},
    {"in an affinity too", KEPT("  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
         "{nodeSelectorTerms: [{matchExpressions: [{key: nvidia.com/gpu.present, operator: Exists}]}]}}}\n"),
     "the node label nvidia.com/gpu.present"},
    {"other runtimes, labels and tolerations are no concern",
     KEPT("  runtimeClassName: kata\n  nodeSelector: {zone: a}\n  tolerations: [{key: nvidia.com/gpu}]\n"), NULL},
    {"a privileged container may have whole cards", POD("", ROOT("nvidia.com/gpu: 1")),
     POD("", ROOT("gpupool.io/gpu: 1")), NULL},
    {"or a claim, which may be Physical", POD(", labels: {gpupool.io/claim: c}", ROOT("")), NULL, NULL},
    {"a leading zero that changes nothing", POD("", ONE("cpu: 010, nvidia.com/gpu: 02, nvidia.com/gpumem: '0512'")),
     POD("", ONE("cpu: 010, gpupool.io/memory: 512Mi, gpupool.io/gpu: 2")), NULL},
    {"JSON objects may follow each other", " " THEIRS THEIRS "\r\n{\"a\":\"},{\"}\n\n" THEIRS "\n",
     " " OURS OURS "\r\n{\"a\":\"},{\"}\n\n" OURS "\n", NULL},
    {"or have --- between them", THEIRS "\n---\n" THEIRS, OURS "\n---\n" OURS, NULL},
    {"what is no object and asks for no GPU is left", "args: [--gpu-memory-utilization] # nvidia.com/gpu\n", NULL, NULL},
    {"a chart's values are warned of", "resources: {limits: {nvidia.com/gpu: 1}}\n", NULL, "is left as it is"},
    {"a kustomization needs no kind", "patches: [{patch: 'path: /nvidia.com~1gpu'}]\n", NULL, "this patch names"},
    {"nor a patch an apiVersion", "kind: Pod\nlimits: {nvidia.com/gpu: 2}\n", NULL, "if it is a patch"},
    {"Alibaba's variables are missed", POD("", ONE("aliyun.com/gpu-mem: 2")),
     POD("", ONE("gpupool.io/memory: 2Gi")), "line 6: pod/p: container a will no longer get"},
    {"our own requests are left", POD("", ONE("gpupool.io/memory: 1024Mi")), NULL, NULL},
    {"so is an empty file", "", NULL, NULL},
    {"and a pod that one annotation cannot describe",
     POD("", ONE("nvidia.com/gpu: 0.5") ASKS("b", "gpupool.io/gpu: 1")), NULL,
     "containers a and b would need different values"},
    {"and MIG", POD("", ONE("nvidia.com/mig-1g.5gb: 1")), NULL, "the pod is left as it is"},
    {"and a patch", POD("", "  containers: [{name: a, resources: {limits: {nvidia.com/gpu: null}}}]\n"),
     NULL, "line 5: pod/p: nvidia.com/gpu is left as it is: it is in no pod template that has an image"},
    {"of either kind", "- {op: remove, path: /limits/nvidia.com~1gpu}\n", NULL, "this path names"},
    {"and a 0, which may be one", POD("", ONE("nvidia.com/gpu: 0")), NULL, "does not cancel"},
    {"and a misspelt key", POD("", ONE("nvidia.com/gpu: 1, nvidia.com/gpu-mem: 9")),
     POD("", ONE("nvidia.com/gpu-mem: 9, gpupool.io/gpu: 1")), "\"nvidia.com/gpu-mem\" is left as it is"},
    {"and a misplaced one", HEAD "metadata: {annotations: {gpu-fraction: '0.5'}}\n", NULL, "gpu-fraction is left"},
    {"and a scheduler outside the template", "spec: {schedulerName: volcano}\n", NULL, "is left as it is"},
    {"a variable keeps an annotation's value",
     POD(", annotations: {gpu-memory: 512}", "  containers:\n  - {image: i, env: [{name: M, valueFrom: "
         "{fieldRef: {fieldPath: \"metadata.annotations['gpu-memory']\"}}}]}\n"),
     POD("", "  containers:\n  - {image: i, env: [{name: M, value: \"512\"}], "
             "resources: {limits: {gpupool.io/memory: 512Mi}}}\n"), NULL},
    {"a quota is left too", "apiVersion: v1\nkind: ResourceQuota\nspec:\n  hard: {requests.nvidia.com/gpu: 4}\n",
     NULL, "line 4: resourcequota/: requests.nvidia.com/gpu will not count"},
};

static const char *const mistakes[][2] = {
    {"---\n---\n" POD("", "  containers:\n  - image: i\n    resources:\n      limits:\n"
                          "        nvidia.com/gpu: 1\n        nvidia.com/gpumem: 16Gi\n"),
     "line 12: pod/p: container -: nvidia.com/gpumem counts MiB and takes no unit: for 16Gi write 16384"},
    {POD(",\n  annotations: {gpu-fraction: '1.0'}", ONE("")), "line 4: pod/p: container a: annotation gpu-fraction"},
    {POD("", "  containers: [7, {image: i, resources: {limits: {nvidia.com/gpu: 1}}}]\n"), "needs a name of its own"},
    {POD("", "  containers: [{name: 'a,b', image: i, resources: {limits: {nvidia.com/gpu: 1}}}]\n"), "cannot have commas or spaces"},
    {POD(", annotations: {nvidia.com/use-gputype: [A100]}", ONE("nvidia.com/gpu: 1")),
     "line 3: pod/p: nvidia.com/use-gputype must be text"},
    {POD("", ROOT("nvidia.com/gpumem: 3000")), "line 6: pod/p: container a is privileged, and so cannot"},
    {POD("", ROOT("gpupool.io/memory: 1Gi")), "container a is privileged"},
    {POD("", ONE("nvidia.com/gpumem: 010")), "line 6: pod/p: nvidia.com/gpumem: kubectl reads 010 as octal, which makes 8"},
    {POD("", ONE("cpu: &n +010, <<: {gpupool.io/gpu: *n}")), "gpupool.io/gpu: kubectl reads +010"},
    {POD("", ONE("nvidia.com/gpu: !!int 010")), "kubectl reads 010"},
    {POD(", annotations: {gpu-memory: 0512}", ONE("")), "line 3: pod/p: gpu-memory: kubectl reads 0512"},
    {"// exported\n" THEIRS, "line 1: this document names a GPU key, but is no Kubernetes object: JSON has no comments"},
    {"// exported\n{\n  \"kind\": \"Pod\"\n}\n", "JSON has no comments"},
    {"a: 1\n---\nsee gpu-fraction\n", "line 3: this document names a GPU key"},
    {THEIRS "\n\n" JSON("\"nvidia.com/gpu\":1.5"), "line 3: pod/: container -: nvidia.com/gpu is"},
    {THEIRS "\n{\n\"a\" 1}", "line 3: ':' expected"},
    {THEIRS THEIRS "\n---\n", "line 2: only a JSON object can follow"},
    {"{a: 1}\n{b: 2}\n", "put a line of --- between documents"},
    {"a: 1\n\tb: 2\n", "line 2: "},
    {"a: 1\nimage: {{ .Values.image }}\n", "line 2: a key must be a plain value"},
    {"\xff\xfe" "a", "it cannot be read as UTF-16"},
};
/* clang-format on */

TEST(vendors_requests_become_ours_and_the_rest_stays)
{
    for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        auto_manifest struct manifest first = read_text(row->before);
        const char *text = buffer_text(&first.converted);

        if (first.errors.count || !text_equal(text, row->after ? row->after : row->before))
            fail_msg("%s: %s", row->rule, first.errors.count ? first.errors.items[0] : text);
        assert_row(row->rule, first.changed == (row->after != NULL));
        assert_row(row->rule, first.warnings.count == (row->warning ? 1 : 0));
        if (row->warning)
            assert_contains(first.warnings.items[0], row->warning);

        auto_manifest struct manifest second = read_text(text);
        assert_row(row->rule, !second.changed && second.requests.count == first.requests.count);
        for (size_t i = 0; i < first.requests.count; i++) {
            const struct request *a = &first.requests.items[i], *b = &second.requests.items[i];

            assert_row(row->rule,
                       a->claim ? text_equal(a->claim, b->claim) : json_equal(a->spec, b->spec));
        }
    }
}

TEST(a_mistake_has_its_line_and_nothing_is_converted)
{
    for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
        auto_manifest struct manifest manifest = read_text(mistakes[i][0]);

        assert_row(mistakes[i][1], manifest.errors.count == 1 && manifest.converted.length == 0);
        assert_contains(manifest.errors.items[0], mistakes[i][1]);
    }
}

TEST(a_fraction_of_nvidias_key_is_huaweis)
{
    auto_manifest struct manifest manifest =
        read_text(POD("", ONE("nvidia.com/gpu: 200m")) "---\n" POD("", ONE("nvidia.com/gpu: 2")));

    assert_int_equal(manifest.requests.count, 2);
    assert_string_equal(manifest.requests.items[0].dialect, "Huawei");
    assert_string_equal(manifest.requests.items[1].dialect, "NVIDIA");
}

TEST(a_series_of_json_objects_can_join_a_stream_of_yaml)
{
    auto_manifest struct manifest manifest = read_text(THEIRS THEIRS);

    assert_string_equal(buffer_text(&manifest.separated), OURS "\n---\n" OURS);
}

TEST(utf16_is_read_in_either_order)
{
    for (int big = 0; big < 2; big++) {
        auto_buffer struct buffer bytes = {0};

        buffer_append(&bytes, big ? "\xfe\xff" : "\xff\xfe", 2);
        for (const char *at = rows[0].before; *at; at++)
            buffer_append(&bytes, big ? (char[]){0, *at} : (char[]){*at, 0}, 2);

        auto_manifest struct manifest manifest = manifest_read(&bytes, &settings);
        assert_string_equal(buffer_text(&manifest.converted), rows[0].after);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vendors_requests_become_ours_and_the_rest_stays),
        cmocka_unit_test(a_mistake_has_its_line_and_nothing_is_converted),
        cmocka_unit_test(a_fraction_of_nvidias_key_is_huaweis),
        cmocka_unit_test(a_series_of_json_objects_can_join_a_stream_of_yaml),
        cmocka_unit_test(utf16_is_read_in_either_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
