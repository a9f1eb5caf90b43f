/* AdmissionReview, as the API server sends it and takes it back. */
#pragma once

#include "controller/webhook/admission.h"

/* The API server takes objects of up to 3 MiB, and the review of an update holds two. */
#define REVIEW_MAX_BYTES (7 << 20)

/* Gives the review's `request`. */
int review_parse(const char *bytes, size_t length, json_t **ret, struct error *err);

/* The answer, for a verdict that is no question. */
json_t *review_answer(const json_t *request, const struct verdict *verdict);
