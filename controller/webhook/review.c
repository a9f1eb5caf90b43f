#include "controller/webhook/review.h"

#include "lib/codec/base64.h"
#include "lib/codec/json_diff.h"
#include "lib/codec/json_lossy.h"

/* Anyone in the cluster can post to us, and "{}," grows some seventy times when it is parsed. */
#define MAX_VALUES 250000

static bool has_too_many_values(const char *bytes, size_t length)
{
    size_t count = 0;
    bool quoted = false;

    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\\')
            i++;
        else if (bytes[i] == '"')
            quoted = !quoted;
        else if (!quoted && (bytes[i] == ',' || bytes[i] == '[' || bytes[i] == '{'))
            count++;
    }
    return count > MAX_VALUES;
}

int review_parse(const char *bytes, size_t length, json_t **ret, struct error *err)
{
    auto_json json_t *review = NULL;

    if (has_too_many_values(bytes, length))
        return error_set(err, E2BIG, "the review holds more than %d values", MAX_VALUES);
    if (json_parse_lossy(bytes, length, &review, err) < 0)
        return error_wrap(err, "the review is not JSON");
    if (!json_text_at(review, "request.uid") || !json_is_object(json_at(review, "request.object")))
        return error_set(err, EBADMSG, "the review lacks request.uid or request.object");
    *ret = json_incref(json_at(review, "request"));
    return 0;
}

static void add_patch(json_t *response, json_t *from, json_t *to)
{
    auto_json json_t *patch = json_diff(from, to);
    if (json_array_size(patch) == 0)
        return;

    auto_free char *text = json_format(patch);
    auto_free char *encoded = base64_encode(text, strlen(text));
    json_object_set_new(response, "patchType", json_text("JSONPatch"));
    json_object_set_new(response, "patch", json_text(encoded));
}

json_t *review_answer(const json_t *request, const struct verdict *verdict)
{
    bool allowed = verdict->outcome == OUTCOME_ADMIT;
    json_t *response = json_build("{s:O, s:b}", "uid", json_at(request, "uid"), "allowed", allowed);

    if (allowed) {
        add_patch(response, json_at(request, "object"), verdict->object);
        json_object_set_new(response, "warnings", json_from_strings(&verdict->warnings));
    } else {
        json_object_set_new(response, "status",
                            json_build("{s:i, s:s, s:o}", "code", 403, "reason", "Forbidden",
                                       "message", json_text(verdict->refusal.message)));
    }
    return json_build("{s:s, s:s, s:o}", "apiVersion", "admission.k8s.io/v1", "kind",
                      "AdmissionReview", "response", response);
}
