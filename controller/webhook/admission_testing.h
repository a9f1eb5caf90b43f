/* Reviews for tests, written as the insides of YAML mappings. */
#pragma once

#include "controller/webhook/admission.h"

#define TEST_HANDLE "gpupool-0123456789abcdef"

json_t *test_yaml(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* NULL stands for nothing. */
json_t *test_pod(const char *metadata, const char *spec);

/* A request to create the object in the namespace "team". */
json_t *test_request(const char *kind, json_t *object);

/* Decides with vendors translated, the scheduler "kai-scheduler" kept, "knows-dra" listed, and a
 * ResourceQuota on tencent.com/vcuda-core in "team" and on nvidia.com/gpu elsewhere. Of `answers`
 * it reads only the answers to questions. */
struct verdict test_decide(const json_t *request, struct admission_facts answers);

#define auto_verdict auto_cleanup(verdict_done)
