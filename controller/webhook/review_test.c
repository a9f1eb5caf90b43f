#include "controller/webhook/review.h"

#include "controller/webhook/admission_testing.h"
#include "lib/base/testing.h"
#include "lib/codec/base64.h"

static json_t *answer(const json_t *request)
{
    const struct admission_facts answers = {.claim = PRESENCE_ABSENT,
                                            .gpu_quota = PRESENCE_PRESENT};
    auto_verdict struct verdict verdict = test_decide(request, answers);

    assert_true(verdict.outcome == OUTCOME_ADMIT || verdict.outcome == OUTCOME_REFUSE);
    assert_true((verdict.outcome == OUTCOME_REFUSE) == (verdict.refusal.message[0] != '\0'));
    return review_answer(request, &verdict);
}

static json_t *answer_job(const char *gpus)
{
    auto_json json_t *job = test_yaml("spec: {template: {spec: {containers: [{name: a, resources: "
                                      "{limits: {nvidia.com/gpu: '%s'}}}]}}}",
                                      gpus);
    auto_json json_t *request = test_request("Job", job);

    return answer(request);
}

TEST(the_answer_has_a_patch_a_refusal_or_neither)
{
    auto_json json_t *patched = answer_job("200m"), *plain = answer_job("1");
    auto_json json_t *refused = answer_job("1500m");
    auto_buffer struct buffer patch = {0};

    assert_int_equal(base64_decode(json_text_at(patched, "response.patch"), &patch), 0);
    assert_string_equal(buffer_text(&patch),
                        "[{\"op\":\"replace\",\"path\":\"/spec/template/spec/containers/0/"
                        "resources/limits/nvidia.com~1gpu\",\"value\":\"1000200\"}]");
    assert_true(json_true_at(plain, "response.allowed"));
    assert_null(json_at(plain, "response.patchType"));
    assert_string_equal(json_text_at(refused, "response.uid"), "1");
    assert_false(json_true_at(refused, "response.allowed"));
    assert_contains(json_text_at(refused, "response.status.message"), "write 1 or 2");
}

TEST(what_is_no_review_is_an_error)
{
    static const char *const rows[] = {"", "{", "[]", "{\"request\":{\"uid\":1,\"object\":{}}}",
                                       "{\"request\":{\"uid\":\"1\",\"object\":null}}"};
    auto_buffer struct buffer many = {0};
    json_t *request = NULL;
    struct error err;

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        assert_row(rows[i], review_parse(rows[i], strlen(rows[i]), &request, &err) == -EBADMSG);
    while (many.length < (1 << 20))
        buffer_printf(&many, "%s{}", many.length ? "," : "[");
    assert_int_equal(review_parse(many.data, many.length, &request, &err), -E2BIG);
    assert_null(request);
}

static size_t spoil_below(const json_t *request, json_t *parent, const json_t *odd_values);

/* Tries each odd value in the place of a member, or if `key` is NULL of an element. */
static size_t spoil(const json_t *request, json_t *parent, const char *key, size_t index,
                    const json_t *odd_values)
{
    auto_json json_t *sound =
        json_incref(key ? json_object_get(parent, key) : json_array_get(parent, index));
    size_t count = json_array_size(odd_values);

    for (size_t i = 0; i <= count; i++) {
        json_t *value = i < count ? json_array_get(odd_values, i) : sound;

        assert_int_equal(
            key ? json_object_set(parent, key, value) : json_array_set(parent, index, value), 0);
        auto_json json_t *review = json_build("{s:O}", "request", request), *parsed = NULL;
        auto_free char *text = json_format(review);
        struct error err;

        if (review_parse(text, strlen(text), &parsed, &err) == 0)
            json_decref(answer(parsed));
    }
    return count + spoil_below(request, sound, odd_values);
}

static size_t spoil_below(const json_t *request, json_t *parent, const json_t *odd_values)
{
    size_t tried = 0;
    const char *key;
    json_t *value;

    json_object_foreach(parent, key, value)
        tried += spoil(request, parent, key, 0, odd_values);
    for (size_t i = 0; i < json_array_size(parent); i++)
        tried += spoil(request, parent, NULL, i, odd_values);
    return tried;
}

TEST(no_odd_value_anywhere_in_a_review_crashes_it)
{
    static const char *const metadata[] = {
        "labels: {gpupool.io/claim: c}, annotations: {gpupool.io/containers: 'a,i'}",
        "labels: {aliyun.com/gpu-count: '2'}, annotations: {gpupool.io/spec: 'pool: p', "
        "gpupool.io/requests: '{i: {}}', tencent.com/vcuda-core-limit: '50'}",
    };
    static const char *const limits[] = {
        "cpu: '1'",
        "aliyun.com/gpu-mem: '2'",
        "nvidia.com/gpu: 200m",
        "gpupool.io/memory: 1Gi, gpupool.io/compute: '5'",
        "tencent.com/vcuda-core: '5', tencent.com/vcuda-memory: '5'",
        "volcano.sh/gpu-mem.128Mi: '5', volcano.sh/gpu-core.percentage: '5'",
    };
    auto_json json_t *odd_values =
        test_yaml("[null, true, -1, 1.5, '', [], [null], {}, {name: 1}, UPDATE, '%%s%%n', '1e999',"
                  " '-9223372036854775807', 9223372036854775807m, 7Ei, 8000000T, '{a: &x [*x]}']");
    auto_buffer struct buffer wide = {0};

    while (wide.length < 2000)
        buffer_printf(&wide, "\xe6\x97\xa5x"); /* so that messages are cut within a character */
    json_array_append_new(odd_values, json_string(wide.data));
    json_array_append_new(odd_values, json_stringn("a\0b", 3));

    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        auto_free char *spec = xasprintf(
            "schedulerName: volcano, tolerations: [{key: k}], initContainers: [{name: i, "
            "securityContext: {privileged: false}}], resourceClaims: [{name: gpupool, "
            "resourceClaimName: gpupool-x}], containers: [{name: a, env: [{name: X}], "
            "resources: {claims: [{name: gpupool}], limits: {%s}, requests: {cpu: '1'}}}]",
            limits[i]);
        auto_json json_t *pod = test_pod(metadata[i > 0], spec);
        auto_json json_t *job = json_build("{s:{s:O}}", "spec", "template", pod);
        auto_json json_t *of_pod = test_request("Pod", pod), *of_job = test_request("Job", job);
        auto_json json_t *unspoilt = answer(of_pod);

        assert_row(limits[i], json_true_at(unspoilt, "response.allowed"));
        assert_true(spoil_below(of_pod, of_pod, odd_values) > 500);
        assert_true(spoil_below(of_job, of_job, odd_values) > 500);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_answer_has_a_patch_a_refusal_or_neither),
        cmocka_unit_test(what_is_no_review_is_an_error),
        cmocka_unit_test(no_odd_value_anywhere_in_a_review_crashes_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
